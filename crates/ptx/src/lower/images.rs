//! Texture fetches, and loads and stores on surfaces.

use super::decoder::Decoder;
use super::formats::widen;
use crate::program::{Action, Gather, LaneFault, Port};
use crate::registers::Reg;
use crate::syntax::Operand;
use crate::texture::{Texture, cube_face};
use crate::types::{Kind, StateSpace, Type};
use trace::AccessKind;
use units::set_bits;

type Outcome<T> = Result<T, LaneFault>;

/// The operand `[object, {layer, x, y, z}]`.
struct Place {
    object: Reg,
    layer: Option<Reg>,
    coordinates: Vec<Reg>,
    cube: bool,
}

/// One lane's view of a texture.
struct Sampler<'a> {
    texture: Texture,
    port: &'a mut dyn Port,
    lane: usize,
    axes: usize,
    /// The depth at which a layer or a face lies.
    plane: u64,
}

pub fn fetch(d: &mut Decoder<'_, '_>) -> Option<Action> {
    let [Operand::Vector(results), place, ..] = d.operands else { return None };
    let [result_type, coordinate_type] = *d.types else { return None };
    let results: Vec<_> = results.iter().map(|to| d.destination(to)).collect::<Option<_>>()?;
    let place = Place::decode(d, place, coordinate_type)?;
    let gathered = d.take(|word| ["r", "g", "b", "a"].iter().position(|name| *name == word));
    // A texture has only one level, so the choice of level changes nothing.
    let operands = match d.one_of(&["level", "grad"]) {
        Some("level") => 3,
        Some(_) => 4,
        None => 2,
    };
    if !d.flag("v4") || result_type.bits != 32 || d.operands.len() != operands {
        return None;
    }
    Some(Gather::action(AccessKind::Load, move |registers, lanes, port| {
        for lane in set_bits(lanes) {
            let value = |reg: &Reg| registers.lane(*reg, lane) as u32;
            let mut texture = port.texture(lane, registers.lane(place.object, lane))?;
            texture.normalised_coordinates |= place.cube;
            let bits = std::array::from_fn(|axis| place.coordinates.get(axis).map_or(0, value));
            let layer = i64::from(place.layer.as_ref().map_or(0, value) as i32);
            let (plane, position, axes) = if place.cube {
                let (face, position) = cube_face(bits.map(f32::from_bits));
                (6 * layer + face, position, 2)
            } else {
                (layer, bits.map(f32::from_bits), place.coordinates.len())
            };
            let plane = plane.clamp(0, i64::from(texture.size[2]) - 1) as u64;
            let mut sampler = Sampler { texture, port, lane, axes, plane };
            let texel = match gathered {
                _ if coordinate_type.is_integer() => sampler.exact(bits)?,
                Some(channel) => sampler.gather(position, channel)?,
                None => sampler.filter(position)?,
            };
            results
                .iter()
                .zip(texel)
                .for_each(|(&to, bits)| registers.set_lane(to, lane, bits.into()));
        }
        Ok(())
    }))
}

pub fn surface(d: &mut Decoder<'_, '_>) -> Option<Action> {
    let (kind, place, values) = match (d.name, d.operands) {
        ("suld", [Operand::Vector(values), place]) => (AccessKind::Load, place, values),
        ("sust", [place, Operand::Vector(values)]) => (AccessKind::Store, place, values),
        _ => return None,
    };
    let (ty, place) = (d.ty().filter(|_| d.flag("b"))?, Place::decode(d, place, Type::U32)?);
    d.one_of(&["v2", "v4"]);
    let beyond = d.one_of(&["trap", "clamp", "zero"])?;
    let (traps, clamps) = (beyond == "trap", beyond == "clamp");
    let register = |value| match kind {
        AccessKind::Store => d.source(value, ty),
        _ => d.destination(value),
    };
    let values: Vec<_> = values.iter().take(4).map(register).collect::<Option<_>>()?;
    let (size, bytes) = (u64::from(ty.bytes()), i64::from(ty.bytes()) * values.len() as i64);
    Some(Gather::action(kind, move |registers, lanes, port| {
        for lane in set_bits(lanes) {
            let value = |reg: Option<&Reg>| reg.map_or(0, |&reg| registers.lane(reg, lane) as i32);
            let surface = port.texture(lane, registers.lane(place.object, lane))?;
            let [x, y, z] = [0, 1, 2].map(|axis| place.coordinates.get(axis));
            let at = [x, y, z.or(place.layer.as_ref())].map(|reg| i64::from(value(reg)));
            // The first coordinate counts bytes.
            let mut last = surface.size.map(|side| i64::from(side) - 1);
            last[0] = (last[0] + 1) * surface.format.bytes() as i64 - bytes;
            let within = [0, 1, 2].map(|axis| at[axis].min(last[axis]).max(0));
            if within != at && traps {
                return Err(LaneFault { lane, problem: format!("{at:?} is outside its surface") });
            }
            let start = surface.row(within[1] as u64, within[2] as u64) + within[0] as u64;
            for (addr, &reg) in (start..).step_by(size as usize).zip(&values) {
                match (kind, within == at || clamps) {
                    (AccessKind::Store, false) => {}
                    (AccessKind::Store, true) => {
                        port.store(lane, StateSpace::Global, addr, size, registers.lane(reg, lane))?
                    }
                    (_, false) => registers.set_lane(reg, lane, 0),
                    _ => registers.set_lane(
                        reg,
                        lane,
                        port.load(lane, StateSpace::Global, addr, size)?,
                    ),
                }
            }
        }
        Ok(())
    }))
}

impl Place {
    fn decode<'a>(d: &mut Decoder<'_, 'a>, operand: &'a Operand, ty: Type) -> Option<Self> {
        let Operand::Address(parts) = operand else { return None };
        let [object, Operand::Vector(coordinates)] = &parts[..] else { return None };
        let geometry = d.one_of(&["1d", "2d", "3d", "a1d", "a2d", "cube", "acube"])?;
        let axes =
            if geometry.ends_with("1d") { 1 } else { 3 - usize::from(geometry.ends_with("2d")) };
        let (layer, coordinates) = match geometry.starts_with('a') {
            true => (Some(d.source(coordinates.first()?, Type::U32)?), &coordinates[1..]),
            false => (None, &coordinates[..]),
        };
        let coordinates = coordinates.get(..axes)?.iter().map(|name| d.source(name, ty));
        let coordinates = coordinates.collect::<Option<_>>()?;
        // A reference's handle is the address of its variable.
        let object = d.source(object, Type::U64).or_else(|| {
            let variable = d.symbol(object)?;
            Some(d.linker.constant(variable.offset as u64, true))
        })?;
        Some(Self { object, layer, coordinates, cube: geometry.ends_with("cube") })
    }
}

impl Sampler<'_> {
    /// With integer coordinates, all beyond an edge is zero.
    fn exact(&mut self, at: [u32; 3]) -> Outcome<[u32; 4]> {
        let within = (0..3).all(|axis| at[axis] < self.texture.size[axis]);
        if within { self.texel(at.map(i64::from)) } else { Ok([0; 4]) }
    }

    fn filter(&mut self, position: [f32; 3]) -> Outcome<[u32; 4]> {
        let linear = self.texture.linear;
        let near = [0, 1, 2].map(|axis| self.texture.locate(axis, position[axis], linear));
        if !linear {
            return self.texel(near.map(|(index, _)| index));
        }
        let mut sum = [0f64; 4];
        for corner in 0..1 << self.axes {
            let step = |axis: usize| corner >> axis & 1;
            let weight = |axis: usize| f64::from([1.0 - near[axis].1, near[axis].1][step(axis)]);
            let weight: f64 = (0..self.axes).map(weight).product();
            if weight > 0.0 {
                let texel = self.texel([0, 1, 2].map(|axis| near[axis].0 + step(axis) as i64))?;
                (0..4).for_each(|i| sum[i] += weight * f64::from(f32::from_bits(texel[i])));
            }
        }
        Ok(sum.map(|value| (value as f32).to_bits()))
    }

    /// One channel of the four texels that a blend would use.
    fn gather(&mut self, position: [f32; 3], channel: usize) -> Outcome<[u32; 4]> {
        let [x, y] = [0, 1].map(|axis| self.texture.locate(axis, position[axis], true).0);
        let mut pick = |x, y| self.texel([x, y, 0]).map(|texel| texel[channel]);
        Ok([pick(x, y + 1)?, pick(x + 1, y + 1)?, pick(x + 1, y)?, pick(x, y)?])
    }

    fn texel(&mut self, at: [i64; 3]) -> Outcome<[u32; 4]> {
        let Texture { format, border, normalised_values, .. } = self.texture;
        let folded = [0, 1, 2].map(|axis| match axis < self.axes {
            true => self.texture.fold(axis, at[axis]),
            false => Some(if axis == 2 { self.plane } else { 0 }),
        });
        let [Some(x), Some(y), Some(z)] = folded else { return Ok(border.map(f32::to_bits)) };
        let kind = match (format.float, format.signed) {
            (true, _) => Kind::Float,
            (_, true) => Kind::Signed,
            _ => Kind::Unsigned,
        };
        let (ty, size) =
            (Type { kind, bits: 8 * format.channel_bytes }, format.channel_bytes.into());
        let (start, mut texel) = (self.texture.row(y, z) + x * format.bytes(), [0; 4]);
        for (index, channel) in (0..format.channels.into()).zip(&mut texel) {
            let bits = self.port.load(self.lane, StateSpace::Global, start + index * size, size)?;
            *channel = match kind {
                Kind::Float if ty.bits == 16 => (widen(ty, bits, false) as f32).to_bits(),
                Kind::Signed | Kind::Unsigned if normalised_values => {
                    (ty.integer(bits) as f32 / ty.saturate(i128::MAX) as f32).max(-1.0).to_bits()
                }
                _ => ty.extend(bits) as u32,
            };
        }
        Ok(texel)
    }
}
