// Trains or tests an autoencoder of 28 x 28 images, with six layers each way.
// small: 8 1 8
// default: 128 1 1
// large: 1024 2 1
#include "layers.h"

// Caffe's example has four layers each way, and Graviton's paper six. The two that it gives no
// widths for lie at the geometric mean of their neighbours.
constexpr int PIXELS = 28 * 28, WIDTHS[] = {1000, 707, 500, 354, 250}, CODE = 30;

// Divides the hidden layers' widths.
static int narrowing;

struct Sigmoid {
  BOTH static float at(float x) { return 1 / (1 + expf(-x)); }
  BOTH static float slope(float y) { return y * (1 - y); }
};

struct CrossEntropy {
  float *logits, *targets, *terms;
  BOTH void operator()(int i) const {
    terms[i] = fmaxf(logits[i], 0) - logits[i] * targets[i] + logf(1 + expf(-fabsf(logits[i])));
  }
};

struct SquaredError {
  float *logits, *targets, *terms;
  BOTH void operator()(int i) const {
    float error = Sigmoid::at(logits[i]) - targets[i];
    terms[i] = error * error / 2;
  }
};

struct CrossEntropyGradient {
  float *logits, *targets, *gradient, scale;
  BOTH void operator()(int i) const { gradient[i] = scale * (Sigmoid::at(logits[i]) - targets[i]); }
};

template <bool GPU>
struct Autoencoder {
  Network<GPU> network;
  Blob<GPU> terms, row_sums, sum;
  std::vector<float> pixels;

  explicit Autoencoder(int batch)
      : network(batch, PIXELS),
        terms(batch * PIXELS),
        row_sums(batch),
        sum(1),
        pixels(Random(2).units(batch * PIXELS)) {
    Random random(1);
    auto hidden = [&](int width) {
      network.template add<Dense<GPU>>(width / narrowing, random);
      network.template add<Neuron<GPU, Sigmoid>>();
    };
    std::for_each(std::begin(WIDTHS), std::end(WIDTHS), hidden);
    network.template add<Dense<GPU>>(CODE, random);
    std::for_each(std::rbegin(WIDTHS), std::rend(WIDTHS), hidden);
    network.template add<Dense<GPU>>(PIXELS, random);
  }

  // It learns from the cross-entropy, and also reports the squared error.
  float step(int images, bool training) {
    float *targets = network.input.values, *logits = network.output().values;
    network.input.values.upload(pixels);
    network.forward(images);
    for_each<GPU>(images * PIXELS, CrossEntropy{logits, targets, terms});
    float loss = total<GPU>(images, PIXELS, terms, row_sums, sum);
    for_each<GPU>(images * PIXELS, SquaredError{logits, targets, terms});
    loss += total<GPU>(images, PIXELS, terms, row_sums, sum);
    if (training) {
      float *gradient = network.output().gradient;
      for_each<GPU>(images * PIXELS,
                    CrossEntropyGradient{logits, targets, gradient, 1.0f / images});
      network.learn(images);
    }
    return loss / images;
  }
};

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int batch = arguments.next("batch size", 8192), steps = arguments.next("steps", 100000);
  narrowing = arguments.next("narrowing of the hidden layers", 50);
  return compare<Autoencoder>(batch, batch, steps, !arguments.last_is("test", "train"));
}
