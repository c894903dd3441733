// cuBLAS, against loops on the host. Every value is a small integer, so most sums are exact.
#include <cublasLt.h>

#include <cmath>
#include <vector>

#include "check.h"

#define DONE(call) CHECK((call) == CUBLAS_STATUS_SUCCESS)

const int M = 5, N = 3, K = 7, LEADING = 9, STEP = 100, BATCH = 3;

template <class T>
T *numbers(int count = STEP * BATCH) {
  T *data = managed<T>(count);
  for (int i = 0; i < count; i++) data[i] = T(float(rand() % 7 - 3));
  return data;
}

cublasHandle_t handle() {
  cublasHandle_t made;
  DONE(cublasCreate(&made));
  return made;
}

// Checks that `multiply` makes each C into 2 A B - C, and leaves what lies between alone.
template <class In, class Out = In, class Multiply>
void check_products(int batch, Multiply multiply) {
  for (auto op_a : {CUBLAS_OP_N, CUBLAS_OP_T})
    for (auto op_b : {CUBLAS_OP_N, CUBLAS_OP_T}) {
      In *a = numbers<In>(), *b = numbers<In>();
      Out *c = numbers<Out>();
      std::vector<float> expected(c, c + STEP * BATCH);
      auto at = [](In *all, bool transposed, int row, int column) {
        return float(all[transposed ? row * LEADING + column : column * LEADING + row]);
      };
      for (int first = 0; first < batch * STEP; first += STEP)
        for (int i = 0; i < M * N; i++) {
          float &sum = expected[first + i / M * LEADING + i % M];
          sum = -sum;
          for (int k = 0; k < K; k++)
            sum += 2 * at(a + first, op_a, i % M, k) * at(b + first, op_b, k, i / M);
        }
      DONE(multiply(op_a, op_b, a, b, c));
      finish();
      CHECK(expected == std::vector<float>(c, c + STEP * BATCH));
    }
}

#define PRODUCT(...)                                                               \
  [&](cublasOperation_t op_a, cublasOperation_t op_b, auto *a, auto *b, auto *c) { \
    return __VA_ARGS__;                                                            \
  }

template <class T>
T **listed(T *first) {
  T **list = managed<T *>(BATCH);
  for (int i = 0; i < BATCH; i++) list[i] = first + (i + 1) % BATCH * STEP;
  return list;
}

CASE(products) {
  cublasHandle_t blas = handle();
  float alpha = 2, beta = -1;
  double wide[] = {2, -1};
  int whole[] = {2, -1};
  __half half[] = {2, -1};
  check_products<float>(1, PRODUCT(cublasSgemm(blas, op_a, op_b, M, N, K, &alpha, a, LEADING, b,
                                               LEADING, &beta, c, LEADING)));
  check_products<__half>(1, PRODUCT(cublasHgemm(blas, op_a, op_b, M, N, K, half, a, LEADING, b,
                                                LEADING, half + 1, c, LEADING)));
  check_products<double>(
      BATCH, PRODUCT(cublasDgemmStridedBatched(blas, op_a, op_b, M, N, K, wide, a, LEADING, STEP, b,
                                               LEADING, STEP, wide + 1, c, LEADING, STEP, BATCH)));
  check_products<float>(
      BATCH, PRODUCT(cublasSgemmBatched(blas, op_a, op_b, M, N, K, &alpha, listed(a), LEADING,
                                        listed(b), LEADING, &beta, listed(c), LEADING, BATCH)));
  check_products<__nv_bfloat16, float>(
      1, PRODUCT(cublasGemmEx(blas, op_a, op_b, M, N, K, &alpha, a, CUDA_R_16BF, LEADING, b,
                              CUDA_R_16BF, LEADING, &beta, c, CUDA_R_32F, LEADING,
                              CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)));
  check_products<int8_t, int>(
      BATCH, PRODUCT(cublasGemmStridedBatchedEx(blas, op_a, op_b, M, N, K, whole, a, CUDA_R_8I,
                                                LEADING, STEP, b, CUDA_R_8I, LEADING, STEP,
                                                whole + 1, c, CUDA_R_32I, LEADING, STEP, BATCH,
                                                CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT)));
  float *x = numbers<float>();
  CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, &alpha, x, M - 1, x, K, &beta, x, M) ==
        CUBLAS_STATUS_INVALID_VALUE);
}

CASE(vectors) {
  cublasHandle_t blas = handle();
  float *x = managed<float>(3), *y = managed<float>(6), *matrix = zeros<float>(9);
  float first[] = {3, -4, 0}, two = 2, zero = 0, result;
  int place;
  DONE(cublasSetVector(3, 4, first, 1, x, 1));
  DONE(cublasSetVector(3, 4, first, 1, y, 2));
  DONE(cublasSaxpy(blas, 3, &two, x, -1, y, 2));
  DONE(cublasGetVector(3, 4, y, 2, first, 1));
  CHECK(first[0] == 3 && first[1] == -12 && first[2] == 6);
  DONE(cublasSdot(blas, 3, x, 1, y, 2, &result));
  CHECK(result == 57);
  DONE(cublasSnrm2(blas, 3, x, 1, &result));
  CHECK(result == 5);
  DONE(cublasSasum(blas, 3, x, 1, &result));
  CHECK(result == 7);
  DONE(cublasIsamax(blas, 3, x, 1, &place));
  CHECK(place == 2);
  DONE(cublasIsamin(blas, 3, x, 1, &place));
  CHECK(place == 3);
  DONE(cublasSger(blas, 3, 3, &two, x, 1, y, 2, matrix, 3));
  y[0] = y[1] = y[2] = NAN;
  DONE(cublasSgemv(blas, CUBLAS_OP_T, 3, 3, &two, matrix, 3, x, 1, &zero, y, 1));
  DONE(cublasSswap(blas, 2, x, 1, y, 1));
  DONE(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
  DONE(cublasSscal(blas, 2, y, x, 1));
  DONE(cublasSdot(blas, 2, y, 1, y, 1, y + 2));
  finish();
  CHECK(matrix[3] == -72 && x[0] == 900 && x[1] == -3600 && y[1] == -4 && y[2] == 25);
}

CASE(epilogues) {
  float *a = numbers<float>(), *b = numbers<float>(), *bias = numbers<float>();
  float *d = numbers<float>(), *before = numbers<float>(), alpha = 0.125, beta = 0;
  cublasLtHandle_t lt;
  cublasLtMatmulDesc_t how;
  cublasLtMatrixLayout_t layouts[3];
  int shapes[][2] = {{M, K}, {K, N}, {M, N}};
  DONE(cublasLtCreate(&lt));
  DONE(cublasLtMatmulDescCreate(&how, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  for (int i = 0; i < 3; i++)
    DONE(cublasLtMatrixLayoutCreate(layouts + i, CUDA_R_32F, shapes[i][0], shapes[i][1],
                                    shapes[i][0]));
  auto set = [&](cublasLtMatmulDescAttributes_t which, auto value) {
    DONE(cublasLtMatmulDescSetAttribute(how, which, &value, sizeof value));
  };
  auto multiply = [&](cublasLtEpilogue_t epilogue) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    DONE(cublasLtMatmul(lt, how, &alpha, a, layouts[0], b, layouts[1], &beta, d, layouts[2], d,
                        layouts[2], nullptr, nullptr, 0, 0));
    finish();
  };
  auto gelu = [](double x) {
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  };
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, before);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t(M));
  multiply(CUBLASLT_EPILOGUE_DEFAULT);
  std::vector<float> plain(d, d + M * N);
  multiply(CUBLASLT_EPILOGUE_GELU_AUX_BIAS);
  for (int i = 0; i < M * N; i++)
    CHECK(before[i] == plain[i] + bias[i % M] && fabs(d[i] - gelu(before[i])) < 1e-5);
  multiply(CUBLASLT_EPILOGUE_DGELU);
  for (int i = 0; i < M * N; i++)
    CHECK(fabs(d[i] - plain[i] * (gelu(before[i] + 1e-6) - gelu(before[i])) * 1e6) < 1e-4);
  multiply(CUBLASLT_EPILOGUE_BGRADB);
  for (int k = 0; k < K; k++) bias[1] -= b[K + k];
  CHECK(bias[1] == 0);
}

// The cases below are not run as they stand.
static bool beyond = cases["beyond"] = [] {
  float *x = numbers<float>(10), two = 2;
  cublasSscal(handle(), 11, &two, x, 1);
};

static bool large = cases["large"] = [] {
  const int side = 1024;
  float *all, one = 1, zero = 0;
  OK(cudaMalloc(&all, 3 * side * side * 4));
  DONE(cublasSgemm(handle(), CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, all, side,
                   all + side * side, side, &zero, all + 2 * side * side, side));
};
