// Square float matmul on one core.
#include <regress_probe.h>

namespace {

void matmul(const float* __restrict a, const float* __restrict b, float* __restrict c, std::size_t size) {
  std::fill(c, c + size * size, 0.0f);
  // The innermost loop walks rows of b and c, so it vectorises.
  for (std::size_t i = 0; i < size; ++i)
    for (std::size_t k = 0; k < size; ++k)
      for (std::size_t j = 0; j < size; ++j) c[i * size + j] += a[i * size + k] * b[k * size + j];
}

void probe_matmul(regress::Probe& probe) {
  const auto size = static_cast<std::size_t>(probe.integer("size", 128, 1, 4096));
  probe.start(30, 3);

  const auto a = regress::small_values(size * size, 1), b = regress::small_values(size * size, 2);
  std::vector<float> c(size * size, NAN);
  const regress::Timing timing = probe.time([&] {
    matmul(a.data(), b.data(), c.data(), size);
    regress::keep(c.data());
  });
  probe.check_matmul(a, b, c, size);
  probe.metric("gflops", 2 * std::pow(size, 3) / timing.p50_us / 1e3);
}

}  // namespace

int main(int argc, char** argv) { return regress::run(argc, argv, probe_matmul); }
