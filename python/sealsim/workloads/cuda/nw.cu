// Needleman-Wunsch sequence alignment, one anti-diagonal of tiles at a time.
// small: 256
// default: 1024
// large: 3072
#include <algorithm>

#include "common.h"

constexpr int TILE = 16;
constexpr int GAP = 10;
constexpr int ALPHABET = 24;

__host__ __device__ inline int best(int diagonal, int left, int up, int similarity) {
  return max(diagonal + similarity, max(left, up) - GAP);
}

// Both matrices have a border row and column. A thread owns one column of its block's tile.
__global__ void align_tiles(int *score, const int *similarity, int width, int diagonal,
                            int first_column) {
  __shared__ int cells[TILE + 1][TILE + 1], similar[TILE][TILE];
  int t = threadIdx.x, tile_x = first_column + blockIdx.x, tile_y = diagonal - tile_x;
  int corner = tile_y * TILE * width + tile_x * TILE;

  if (t == 0) cells[0][0] = score[corner];
  for (int y = 0; y < TILE; y++) similar[y][t] = similarity[corner + (y + 1) * width + t + 1];
  cells[t + 1][0] = score[corner + (t + 1) * width];
  cells[0][t + 1] = score[corner + t + 1];
  __syncthreads();

  for (int step = 0; step < 2 * TILE - 1; step++) {
    int y = step - t;
    if (y >= 0 && y < TILE) {
      cells[y + 1][t + 1] = best(cells[y][t], cells[y + 1][t], cells[y][t + 1], similar[y][t]);
    }
    __syncthreads();
  }
  for (int y = 0; y < TILE; y++) score[corner + (y + 1) * width + t + 1] = cells[y + 1][t + 1];
}

int main(int argc, char **argv) {
  int length = Arguments(argc, argv).last("sequence length", 16368, TILE), width = length + 1;
  Random random(1);
  std::vector<int> first(width), second(width), substitution(ALPHABET * ALPHABET);
  for (int &letter : first) letter = random.below(ALPHABET);
  for (int &letter : second) letter = random.below(ALPHABET);
  for (int &value : substitution) value = random.below(16) - 4;

  std::vector<int> score(width * width), similarity(width * width);
  for (int i = 0; i < width; i++) score[i] = score[i * width] = -i * GAP;
  for (int i = 0; i < width * width; i++) {
    similarity[i] = substitution[first[i / width] * ALPHABET + second[i % width]];
  }

  DeviceArray<int> device_similarity(similarity), device_score(score);
  int tiles = length / TILE;
  for (int diagonal = 0; diagonal < 2 * tiles - 1; diagonal++) {
    int first_column = std::max(0, diagonal - tiles + 1);
    int count = std::min(diagonal, tiles - 1) - first_column + 1;
    align_tiles<<<count, TILE>>>(device_score, device_similarity, width, diagonal, first_column);
  }

  for (int y = 1; y < width; y++) {
    for (int i = y * width + 1; i < (y + 1) * width; i++) {
      score[i] = best(score[i - width - 1], score[i - 1], score[i - width], similarity[i]);
    }
  }
  expect("score", device_score.download(), score);
  return pass();
}
