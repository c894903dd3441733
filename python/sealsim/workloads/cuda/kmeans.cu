// K-means clustering: the device finds each point's nearest centre, and the host moves the centres.
// small: 1024 8 5 2
// default: 65536 16 5 1
// large: 294912 32 8 5
#include "common.h"

constexpr int BLOCK = 64;

// From a row for each point to a row for each feature, so that `assign` coalesces.
__global__ void swap_layout(const float *by_point, float *by_feature, int points, int features) {
  int point = blockIdx.x * BLOCK + threadIdx.x;
  if (point >= points) return;
  for (int f = 0; f < features; f++)
    by_feature[f * points + point] = by_point[point * features + f];
}

// Fusing the arithmetic by hand makes the host round as the device does, so that ties agree.
__host__ __device__ inline int nearest(const float *point, int stride, const float *centres,
                                       int features, int clusters) {
  int best = 0;
  float least = INFINITY;
  for (int cluster = 0; cluster < clusters; cluster++) {
    float distance = 0;
    for (int f = 0; f < features; f++) {
      float gap = point[f * stride] - centres[cluster * features + f];
      distance = fmaf(gap, gap, distance);
    }
    if (distance < least) {
      least = distance;
      best = cluster;
    }
  }
  return best;
}

__global__ void assign(const float *by_feature, const float *centres, int *membership, int points,
                       int features, int clusters) {
  int point = blockIdx.x * BLOCK + threadIdx.x;
  if (point >= points) return;
  membership[point] = nearest(by_feature + point, points, centres, features, clusters);
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int points = arguments.next("points", MOST), features = arguments.next("features", 4096);
  int clusters = arguments.next("clusters", points),
      iterations = arguments.last("iterations", 10000);
  std::vector<float> data = Random(1).units(elements(points, features));
  std::vector<float> centres(data.begin(), data.begin() + clusters * features);

  DeviceArray<float> by_point(data), by_feature(data.size()), device_centres(centres.size());
  DeviceArray<int> device_membership(points);
  int blocks = blocks_for(points, BLOCK);
  swap_layout<<<blocks, BLOCK>>>(by_point, by_feature, points, features);
  for (int iteration = 0; iteration < iterations; iteration++) {
    device_centres.upload(centres);
    assign<<<blocks, BLOCK>>>(by_feature, device_centres, device_membership, points, features,
                              clusters);
    std::vector<int> membership = device_membership.download(), members(clusters);
    for (int i : sample(points)) {
      expect_one("cluster", i, membership[i],
                 nearest(&data[i * features], 1, centres.data(), features, clusters));
    }

    // Each centre becomes the running mean of its members.
    for (int i = 0; i < points; i++) {
      float *centre = &centres.at(membership[i] * features),
            share = 1.0f / ++members[membership[i]];
      for (int f = 0; f < features; f++) centre[f] += share * (data[i * features + f] - centre[f]);
    }
  }
  return pass();
}
