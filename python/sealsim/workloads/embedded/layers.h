// Int8 layers, in the manner of microcontroller inference libraries: weights are read a word at a
// time and multiplied in pairs, and a convolution works on two pixels and two filters at once.
#include <stdint.h>
#include <string.h>

#ifdef __ARM_FEATURE_SIMD32
#include <arm_acle.h>
#define even_bytes(word) __sxtb16(word)
#define add_products(sum, a, b) __smlad(a, b, sum)
#else
#define even_bytes(word) ((uint16_t)(int8_t)(word) | (uint32_t)(int8_t)((word) >> 16) << 16)
#define add_products(sum, a, b) \
  ((sum) + (int16_t)(a) * (int16_t)(b) + (int16_t)((a) >> 16) * (int16_t)((b) >> 16))
#endif
#define odd_bytes(word) even_bytes((word) >> 8 | (word) << 24)

typedef uint32_t __attribute__((may_alias)) packed;

enum kind { CONVOLUTION, DEPTHWISE, DENSE, ADD, AVERAGE };

// Tensors are height by width by channels. Padding keeps their size, apart from the stride.
struct shape {
  int height, width, channels;
};

// Each output channel's constants, which precede a layer's weights.
struct channel {
  int32_t bias, multiplier;
};

struct layer {
  enum kind kind;
  int from, to;  // Tensors in the arena. ADD also reads `to`.
  int channels, kernel_height, kernel_width, stride;
};

static int round_up(int count) { return (count + 3) & ~3; }

static struct shape output_shape(const struct layer *layer, struct shape in) {
  if (layer->kind == ADD) return in;
  if (layer->kind == AVERAGE) return (struct shape){1, 1, in.channels};
  if (layer->kind == DENSE) return (struct shape){1, 1, layer->channels};
  int stride = layer->stride, channels = layer->kind == DEPTHWISE ? in.channels : layer->channels;
  return (struct shape){(in.height + stride - 1) / stride, (in.width + stride - 1) / stride,
                        channels};
}

// The weights of one output channel.
static int fan_in(const struct layer *layer, struct shape in) {
  int taps = layer->kernel_height * layer->kernel_width;
  if (layer->kind == CONVOLUTION) return round_up(taps * in.channels);
  if (layer->kind == DENSE) return round_up(in.height * in.width * in.channels);
  return layer->kind == DEPTHWISE ? taps : 0;
}

// Scales a sum to int8, with a ReLU whose zero is -32.
static inline int8_t activate(int32_t sum, int32_t multiplier) {
  int32_t value = (int32_t)((int64_t)sum * multiplier >> 32);
  return (value < 0 ? 0 : value > 159 ? 159 : value) - 32;
}

// Widens `count` bytes to halfwords, in the order that even_bytes and odd_bytes give.
static void widen(packed *to, const packed *from, int count) {
  for (int i = 0; i < count / 4; i++) {
    uint32_t word = from[i];
    to[2 * i] = even_bytes(word);
    to[2 * i + 1] = odd_bytes(word);
  }
}

static void dense(const struct channel *channels, int outputs, int inputs, const int8_t *in,
                  int8_t *out, packed *scratch) {
  const packed *weights = (const packed *)(channels + outputs);
  int words = inputs / 4;
  widen(scratch, (const packed *)in, inputs);
  for (int o = 0; o < outputs; o += 2, weights += 2 * words) {
    int32_t first = channels[o].bias, second = channels[o + 1].bias;
    for (int i = 0; i < words; i++) {
      uint32_t a = weights[i], b = weights[words + i];
      uint32_t even = scratch[2 * i], odd = scratch[2 * i + 1];
      first = add_products(add_products(first, even_bytes(a), even), odd_bytes(a), odd);
      second = add_products(add_products(second, even_bytes(b), even), odd_bytes(b), odd);
    }
    out[o] = activate(first, channels[o].multiplier);
    out[o + 1] = activate(second, channels[o + 1].multiplier);
  }
}

// Copies the inputs under the kernel at one output pixel into a row.
static void gather(const struct layer *layer, struct shape shape, const int8_t *in, int y, int x,
                   int8_t *row) {
  for (int ky = 0; ky < layer->kernel_height; ky++) {
    for (int kx = 0; kx < layer->kernel_width; kx++, row += shape.channels) {
      int iy = y * layer->stride + ky - (layer->kernel_height - 1) / 2;
      int ix = x * layer->stride + kx - (layer->kernel_width - 1) / 2;
      if (iy < 0 || iy >= shape.height || ix < 0 || ix >= shape.width) {
        memset(row, 0, shape.channels);
      } else {
        memcpy(row, in + (iy * shape.width + ix) * shape.channels, shape.channels);
      }
    }
  }
}

static __attribute__((noinline)) void multiply_pixels(const struct channel *channels, int outputs,
                                                      int words, const packed *pixels, int8_t *out,
                                                      int8_t *other_out) {
  const packed *weights = (const packed *)(channels + outputs), *other = pixels + 2 * words;
  for (int o = 0; o < outputs; o += 2, weights += 2 * words) {
    int32_t a0 = channels[o].bias, a1 = a0, b0 = channels[o + 1].bias, b1 = b0;
    for (int i = 0; i < words; i++) {
      uint32_t a = weights[i], b = weights[words + i];
      uint32_t from_a = even_bytes(a), from_b = even_bytes(b);
      a0 = add_products(a0, from_a, pixels[2 * i]);
      b0 = add_products(b0, from_b, pixels[2 * i]);
      a1 = add_products(a1, from_a, other[2 * i]);
      b1 = add_products(b1, from_b, other[2 * i]);
      from_a = odd_bytes(a), from_b = odd_bytes(b);
      a0 = add_products(a0, from_a, pixels[2 * i + 1]);
      b0 = add_products(b0, from_b, pixels[2 * i + 1]);
      a1 = add_products(a1, from_a, other[2 * i + 1]);
      b1 = add_products(b1, from_b, other[2 * i + 1]);
    }
    int32_t scale_a = channels[o].multiplier, scale_b = channels[o + 1].multiplier;
    out[o] = activate(a0, scale_a);
    out[o + 1] = activate(b0, scale_b);
    other_out[o] = activate(a1, scale_a);
    other_out[o + 1] = activate(b1, scale_b);
  }
}

static void convolve(const struct layer *layer, const struct channel *channels, struct shape shape,
                     const int8_t *in, int8_t *out, packed *scratch) {
  struct shape result = output_shape(layer, shape);
  int words = fan_in(layer, shape) / 4, pixels = result.height * result.width;
  packed *row = scratch + 4 * words;
  row[words - 1] = 0;
  for (int pixel = 0; pixel < pixels; pixel += 2) {
    int pair[2] = {pixel, pixel + 1 < pixels ? pixel + 1 : pixel};
    for (int i = 0; i < 2; i++) {
      gather(layer, shape, in, pair[i] / result.width, pair[i] % result.width, (int8_t *)row);
      widen(scratch + 2 * words * i, row, 4 * words);
    }
    multiply_pixels(channels, result.channels, words, scratch, out + pair[0] * result.channels,
                    out + pair[1] * result.channels);
  }
}

// Four channels at a time, whose weights are together.
static void depthwise(const struct layer *layer, const struct channel *channels, struct shape shape,
                      const int8_t *in, int8_t *out, packed *scratch) {
  struct shape result = output_shape(layer, shape);
  int taps = fan_in(layer, shape), groups = shape.channels / 4;
  for (int pixel = 0; pixel < result.height * result.width; pixel++) {
    gather(layer, shape, in, pixel / result.width, pixel % result.width, (int8_t *)scratch);
    const packed *weights = (const packed *)(channels + shape.channels);
    for (int group = 0; group < groups; group++, weights += taps, out += 4) {
      const struct channel *own = channels + 4 * group;
      int32_t s0 = own[0].bias, s1 = own[1].bias, s2 = own[2].bias, s3 = own[3].bias;
      for (int tap = 0; tap < taps; tap++) {
        uint32_t w = weights[tap], x = scratch[tap * groups + group];
        uint32_t w02 = even_bytes(w), x02 = even_bytes(x), w13 = odd_bytes(w), x13 = odd_bytes(x);
        s0 += (int16_t)w02 * (int16_t)x02;
        s1 += (int16_t)w13 * (int16_t)x13;
        s2 += (int16_t)(w02 >> 16) * (int16_t)(x02 >> 16);
        s3 += (int16_t)(w13 >> 16) * (int16_t)(x13 >> 16);
      }
      out[0] = activate(s0, own[0].multiplier);
      out[1] = activate(s1, own[1].multiplier);
      out[2] = activate(s2, own[2].multiplier);
      out[3] = activate(s3, own[3].multiplier);
    }
  }
}

static void add(struct shape shape, const int8_t *in, int8_t *out) {
  for (int i = 0; i < shape.height * shape.width * shape.channels; i++) {
    out[i] = (in[i] + out[i]) >> 1;
  }
}

static void average(struct shape shape, const int8_t *in, int8_t *out) {
  int pixels = shape.height * shape.width;
  for (int channel = 0; channel < shape.channels; channel++) {
    int sum = 0;
    for (int pixel = 0; pixel < pixels; pixel++) sum += in[pixel * shape.channels + channel];
    out[channel] = sum / pixels;
  }
}
