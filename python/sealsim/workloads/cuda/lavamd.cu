// Potentials and forces between particles in neighbouring boxes, with a block for each box.
// small: 3 2 2 16
// default: 4800 1 1 24
// large: 180 180 1 32
#include "common.h"

constexpr int MOST_PARTICLES = 128;
constexpr double DECAY = 0.5;

// A position with half its squared length as `v`, or a force with the potential as `v`.
struct Vector {
  double v, x, y, z;
};

// The box itself is among its neighbours.
struct Box {
  int neighbours, neighbour[27];
};

__host__ __device__ inline void interact(const Vector &a, const Vector &b, double charge,
                                         Vector &force) {
  double half_squared = a.v + b.v - (a.x * b.x + a.y * b.y + a.z * b.z);
  double potential = charge * exp(-DECAY * half_squared);
  force.v += potential;
  force.x += 2 * potential * (a.x - b.x);
  force.y += 2 * potential * (a.y - b.y);
  force.z += 2 * potential * (a.z - b.z);
}

// A thread owns one particle of the home box. Each neighbour passes through shared memory.
__global__ void accumulate(const Box *boxes, const Vector *position, const double *charge,
                           Vector *force, int particles) {
  __shared__ Vector others[MOST_PARTICLES];
  __shared__ double charges[MOST_PARTICLES];
  const Box &home = boxes[blockIdx.x];
  int t = threadIdx.x, mine = blockIdx.x * particles + t;
  Vector here = position[mine], sum = force[mine];
  for (int n = 0; n < home.neighbours; n++) {
    int theirs = home.neighbour[n] * particles + t;
    others[t] = position[theirs];
    charges[t] = charge[theirs];
    __syncthreads();
    for (int j = 0; j < particles; j++) interact(here, others[j], charges[j], sum);
    __syncthreads();
  }
  force[mine] = sum;
}

std::vector<Box> make_boxes(int nx, int ny, int nz) {
  std::vector<Box> boxes(nx * ny * nz);
  for (int i = 0; i < nx * ny * nz; i++) {
    for (int n = 0; n < 27; n++) {
      int x = i % nx + n % 3 - 1, y = i / nx % ny + n / 3 % 3 - 1, z = i / (nx * ny) + n / 9 - 1;
      if (x < 0 || x >= nx || y < 0 || y >= ny || z < 0 || z >= nz) continue;
      boxes[i].neighbour[boxes[i].neighbours++] = (z * ny + y) * nx + x;
    }
  }
  return boxes;
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int nx = arguments.next("boxes across", 65536), ny = arguments.next("boxes down", 65536);
  int nz = arguments.next("boxes deep", 65536);
  int particles = arguments.last("particles in a box", MOST_PARTICLES);
  // The limit is on doubles, of which a box or a particle holds at most 16.
  int count = elements(elements(nx, ny, nz), particles, 16) / 16;
  std::vector<Box> boxes = make_boxes(nx, ny, nz);
  Random random(1);
  std::vector<Vector> position(count), force(count);
  std::vector<double> charge(count);
  for (Vector &p : position) {
    p = {0, random.unit(), random.unit(), random.unit()};
    p.v = (p.x * p.x + p.y * p.y + p.z * p.z) / 2;
  }
  for (double &value : charge) value = random.unit();

  DeviceArray<Box> device_boxes(boxes);
  DeviceArray<Vector> device_position(position);
  DeviceArray<double> device_charge(charge);
  DeviceArray<Vector> device_force(force);
  accumulate<<<nx * ny * nz, particles>>>(device_boxes, device_position, device_charge,
                                          device_force, particles);

  force = device_force.download();
  for (int i : sample(count)) {
    const Box &home = boxes[i / particles];
    Vector sum = {};
    for (int j = 0; j < home.neighbours * particles; j++) {
      int other = home.neighbour[j / particles] * particles + j % particles;
      interact(position[i], position[other], charge[other], sum);
    }
    expect_one("potential", i, force[i].v, sum.v, 1e-10);
    expect_one("force x", i, force[i].x, sum.x, 1e-10, sum.v);
    expect_one("force y", i, force[i].y, sum.y, 1e-10, sum.v);
    expect_one("force z", i, force[i].z, sum.z, 1e-10, sum.v);
  }
  return pass();
}
