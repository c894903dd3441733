//! Texture and surface objects, and how a fetch samples one ("Texture Fetching" in NVIDIA's CUDA
//! programming guide).

/// A texture or a surface. Its texels lie row by row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Texture {
    pub addr: u64,
    /// The bytes from one row to the next.
    pub pitch: u64,
    /// In texels, and at least 1. Layers and the faces of a cube count as depth.
    pub size: [u32; 3],
    pub format: TexelFormat,
    pub addressing: [Addressing; 3],
    pub border: [f32; 4],
    /// Whether a fetch blends the nearest texels.
    pub linear: bool,
    /// Whether coordinates run from 0 to 1.
    pub normalised_coordinates: bool,
    /// Whether integers are read as fractions of their largest value.
    pub normalised_values: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct TexelFormat {
    /// From 1 to 4.
    pub channels: u32,
    /// 1, 2 or 4.
    pub channel_bytes: u32,
    pub signed: bool,
    pub float: bool,
}

/// What lies beyond an edge.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Addressing {
    Wrap,
    #[default]
    Clamp,
    Mirror,
    Border,
}

/// The hardware holds a blend's weights with eight fractional bits.
const WEIGHT_STEPS: f32 = 256.0;

impl TexelFormat {
    pub fn bytes(self) -> u64 {
        u64::from(self.channels * self.channel_bytes)
    }
}

impl Texture {
    /// The texel at or before a coordinate, and the weight of the next one if they are blended.
    pub(crate) fn locate(&self, axis: usize, coordinate: f32, blend: bool) -> (i64, f32) {
        let scale = if self.normalised_coordinates { self.size[axis] as f32 } else { 1.0 };
        let position = coordinate * scale - if blend { 0.5 } else { 0.0 };
        let weight = ((position - position.floor()) * WEIGHT_STEPS).round() / WEIGHT_STEPS;
        ((position.floor() as i32).into(), if blend && weight > 0.0 { weight } else { 0.0 })
    }

    /// Brings an index within the texture, or gives nothing for its border.
    pub(crate) fn fold(&self, axis: usize, index: i64) -> Option<u64> {
        let size = i64::from(self.size[axis]);
        let folded = match self.addressing[axis] {
            Addressing::Border => index,
            Addressing::Wrap if self.normalised_coordinates => index.rem_euclid(size),
            Addressing::Mirror if self.normalised_coordinates => {
                index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size))
            }
            _ => index.clamp(0, size - 1),
        };
        (0..size).contains(&folded).then_some(folded as u64)
    }

    pub(crate) fn row(&self, y: u64, z: u64) -> u64 {
        self.addr + (z * u64::from(self.size[1]) + y) * self.pitch
    }
}

/// The face of a cube at which a direction points, and the place on it from 0 to 1.
pub(crate) fn cube_face([x, y, z]: [f32; 3]) -> (i64, [f32; 3]) {
    let (face, major, s, t) = if x.abs() > y.abs() && x.abs() > z.abs() {
        (0, x, -z * x.signum(), -y)
    } else if y.abs() > z.abs() {
        (2, y, x, z * y.signum())
    } else {
        (4, z, x * z.signum(), -y)
    };
    (face + i64::from(major < 0.0), [s, t, 0.0].map(|side| (side / major.abs() + 1.0) / 2.0))
}
