// INT4 x INT4 matmul on one core of a Rockchip NPU, in the shape that a W4A8 language model gives it.
#include <regress_probe.h>
#include <rknn_matmul_api.h>

#include <cstdint>
#include <cstring>
#include <memory>

namespace {

void require(const char* call, int status) {
  if (status != RKNN_SUCC) regress::fail(call, " returned ", status);
}

#define CALL(name, ...) require(#name, name(__VA_ARGS__))

struct Shape {
  std::size_t m, k, n;
};

// The runtime answers -1 for a missing NPU and for other faults alike. A matmul that every chip takes
// tells them apart, so that a refused shape is a failure and not a skipped case.
bool npu_answers() {
  rknn_matmul_info info{};
  info.M = 1;
  info.K = info.N = 64;
  info.type = RKNN_INT8_MM_INT8_TO_INT32;
  rknn_matmul_ctx context{};
  rknn_matmul_io_attr tensors{};
  if (rknn_matmul_create(&context, &info, &tensors) != RKNN_SUCC) return false;
  CALL(rknn_matmul_destroy, context);
  return true;
}

struct Matmul {
  Matmul(regress::Probe& probe_, const Shape& shape) : probe(probe_) {
    rknn_matmul_info info{};
    info.M = static_cast<std::int32_t>(shape.m);
    info.K = static_cast<std::int32_t>(shape.k);
    info.N = static_cast<std::int32_t>(shape.n);
    info.type = RKNN_INT4_MM_INT4_TO_INT16;
    info.B_layout = info.AC_layout = RKNN_MM_LAYOUT_NATIVE;
    info.B_quant_type = info.AC_quant_type = RKNN_QUANT_TYPE_PER_LAYER_SYM;
    const int status = rknn_matmul_create(&context, &info, &tensors);
    if (status != RKNN_SUCC && !npu_answers())
      regress::no_device("the RKNN runtime cannot open an NPU: there is none, or this user may not use it");
    require("rknn_matmul_create", status);
  }
  Matmul(const Matmul&) = delete;
  Matmul& operator=(const Matmul&) = delete;
  ~Matmul() {
    if (const int status = rknn_matmul_destroy(context))
      probe.fail_later(regress::text("rknn_matmul_destroy returned ", status));
  }

  regress::Probe& probe;
  rknn_matmul_ctx context{};
  rknn_matmul_io_attr tensors{};
};

auto allocate(Matmul& matmul, const rknn_matmul_tensor_attr& tensor) {
  const auto release = [&matmul](rknn_tensor_mem* owned) {
    if (const int status = rknn_destroy_mem(matmul.context, owned))
      matmul.probe.fail_later(regress::text("rknn_destroy_mem returned ", status));
  };
  rknn_tensor_mem* memory = rknn_create_mem2(matmul.context, tensor.size, RKNN_FLAG_MEMORY_CACHEABLE);
  if (!memory) regress::fail("rknn_create_mem2 could not allocate ", tensor.size, " bytes");
  return std::unique_ptr<rknn_tensor_mem, decltype(release)>(memory, release);
}

// Native layouts: A is (K/32, M, 32), B is (N/64, K/32, 64, 32) and C is (N/8, M, 8) on an RK3588. The
// innermost widths are taken from the runtime.
struct Layout {
  Layout(const rknn_matmul_io_attr& tensors, const Shape& shape)
      : a_k(tensors.A.dims[2]), b_n(tensors.B.dims[2]), b_k(tensors.B.dims[3]), c_n(tensors.C.dims[2]) {
    const auto divides = [](std::size_t part, std::size_t whole) { return part && whole % part == 0; };
    if (!divides(a_k, shape.k) || !divides(b_k, shape.k) || !divides(b_n, shape.n) ||
        !divides(c_n, shape.n) || tensors.A.size != shape.m * shape.k / 2 ||
        tensors.B.size != shape.k * shape.n / 2 || tensors.C.size != shape.m * shape.n * 2)
      regress::fail("the runtime's tensors are not in the INT4 native layout that this probe knows");
  }
  std::size_t a_k, b_n, b_k, c_n;
};

// Both nibbles of a byte get the same value, so it does not matter which of them the NPU reads first.
unsigned char packed(float value) { return static_cast<unsigned char>((static_cast<int>(value) & 15) * 17); }

// Fills A and B, and gives what C must then hold. Every tile of B is the same, so the answer does not
// depend on how a chip splits a long K into segments.
std::vector<int> fill(const Shape& shape, const Layout& layout, unsigned char* a, unsigned char* b) {
  const std::size_t pairs = shape.k / 2, a_pairs = layout.a_k / 2, b_pairs = layout.b_k / 2;
  const auto rows = regress::small_values(shape.m * pairs, 1);
  const auto tile = regress::small_values(layout.b_n * b_pairs, 2);
  for (std::size_t i = 0; i < pairs * shape.n; ++i) b[i] = packed(tile[i % tile.size()]);

  std::vector<int> expected(shape.m * shape.n);
  for (std::size_t m = 0; m < shape.m; ++m) {
    std::vector<int> sums(layout.b_n);
    for (std::size_t pair = 0; pair < pairs; ++pair) {
      const float value = rows[m * pairs + pair];
      a[(pair / a_pairs * shape.m + m) * a_pairs + pair % a_pairs] = packed(value);
      for (std::size_t n = 0; n < layout.b_n; ++n)
        sums[n] += static_cast<int>(2 * value * tile[n * b_pairs + pair % b_pairs]);
    }
    for (std::size_t n = 0; n < shape.n; ++n)
      expected[(n / layout.c_n * shape.m + m) * layout.c_n + n % layout.c_n] = sums[n % layout.b_n];
  }
  return expected;
}

void probe_npu(regress::Probe& probe) {
  const int tokens = probe.integer("tokens", 1, 1, 4096);
  Shape shape{};
  shape.m = static_cast<std::size_t>(2 * tokens);  // an INT8 row is two INT4 rows: high and low nibbles
  probe.parameter("M", shape.m);
  shape.k = static_cast<std::size_t>(probe.integer("K", 2048, 32, 32736, 32));  // K itself must fit INT16
  shape.n = static_cast<std::size_t>(probe.integer("N", 2048, 64, 262144, 64));
  const int core = probe.integer("core", 0, 0, 2);
  probe.start(200);

  Matmul matmul(probe, shape);
  const rknn_matmul_ctx context = matmul.context;
  rknn_matmul_io_attr& tensors = matmul.tensors;
  const Layout layout(tensors, shape);
  CALL(rknn_matmul_set_core_mask, context, static_cast<rknn_core_mask>(1 << core));
  const auto a = allocate(matmul, tensors.A), b = allocate(matmul, tensors.B), c = allocate(matmul, tensors.C);

  const auto send = [&] {
    std::memset(c->virt_addr, 0x7f, tensors.C.size);  // no right answer, so an unwritten element shows
    for (rknn_tensor_mem* memory : {a.get(), b.get(), c.get()})
      CALL(rknn_mem_sync, context, memory, RKNN_MEMORY_SYNC_TO_DEVICE);
    CALL(rknn_matmul_set_io_mem, context, a.get(), &tensors.A);
    CALL(rknn_matmul_set_io_mem, context, b.get(), &tensors.B);
    CALL(rknn_matmul_set_io_mem, context, c.get(), &tensors.C);
  };
  const auto receive = [&] {
    CALL(rknn_mem_sync, context, c.get(), RKNN_MEMORY_SYNC_FROM_DEVICE);
    const auto* values = static_cast<const std::int16_t*>(c->virt_addr);
    return std::vector<std::int16_t>(values, values + shape.m * shape.n);
  };

  // All ones give K in any layout, which tells wrong arithmetic from a wrong layout.
  std::memset(a->virt_addr, packed(1), tensors.A.size);
  std::memset(b->virt_addr, packed(1), tensors.B.size);
  send();
  CALL(rknn_matmul_run, context);
  probe.check("product of ones", receive(), std::vector<int>(shape.m * shape.n, static_cast<int>(shape.k)));

  const std::vector<int> expected = fill(shape, layout, static_cast<unsigned char*>(a->virt_addr),
                                         static_cast<unsigned char*>(b->virt_addr));
  send();
  const regress::Timing timing = probe.time([&] { CALL(rknn_matmul_run, context); });
  probe.check("product of mixed values", receive(), expected);
  probe.metric("token_us", timing.mean_us / tokens);
}

}  // namespace

int main(int argc, char** argv) { return regress::run(argc, argv, probe_npu); }
