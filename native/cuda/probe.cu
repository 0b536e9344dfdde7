// Square float matmul and copy bandwidth on one GPU. nvcc builds it for NVIDIA, and hipcc for AMD.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#define GPU_PREFIX "hip"
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#define GPU_PREFIX "cuda"
#endif

#include <regress_probe.h>

#include <memory>

// A block of 16 x 16 threads makes a 128 x 128 tile of c, each thread 8 x 8 of it in registers.
constexpr int kThreads = 16, kEach = 8, kTile = kThreads * kEach, kDepth = 8;

// C linkage keeps the kernels' names readable in reports. No __launch_bounds__: it overrides -maxrregcount.
extern "C" __global__ void matmul_tiled(const float* a, const float* b, float* c, int size) {
  __shared__ float a_tile[kDepth][kTile + 4];  // padded, or the transposing stores would share banks
  __shared__ float b_tile[kDepth][kTile];
  const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * kTile, left = blockIdx.x * kTile;
  float sums[kEach][kEach] = {};

  for (int first = 0; first < size; first += kDepth) {
    for (int i = y * kThreads + x; i < kTile * kDepth; i += kThreads * kThreads) {
      const int a_row = top + i / kDepth, a_column = first + i % kDepth;
      const int b_row = first + i / kTile, b_column = left + i % kTile;
      a_tile[i % kDepth][i / kDepth] = a_row < size && a_column < size ? a[a_row * size + a_column] : 0;
      b_tile[i / kTile][i % kTile] = b_row < size && b_column < size ? b[b_row * size + b_column] : 0;
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kDepth; ++k)
#pragma unroll
      for (int i = 0; i < kEach; ++i)
#pragma unroll
        for (int j = 0; j < kEach; ++j)
          sums[i][j] += a_tile[k][i * kThreads + y] * b_tile[k][j * kThreads + x];
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kEach; ++i)
#pragma unroll
    for (int j = 0; j < kEach; ++j) {
      const int row = top + i * kThreads + y, column = left + j * kThreads + x;
      if (row < size && column < size) c[row * size + column] = sums[i][j];
    }
}

// Four floats a thread, in one load where all four are there.
extern "C" __global__ void copy_floats(const float* from, float* to, int count) {
  const int group = blockIdx.x * blockDim.x + threadIdx.x;
  if (group < count / 4)
    reinterpret_cast<float4*>(to)[group] = reinterpret_cast<const float4*>(from)[group];
  else
    for (int i = group * 4; i < count; ++i) to[i] = from[i];
}

namespace {

using Error = GPU(Error_t);

std::string describe(const char* call, Error error) {
  return regress::text(GPU_PREFIX, call, ": ", GPU(GetErrorString)(error), " (", static_cast<int>(error), ")");
}

void require(const char* call, Error error) {
  if (error != GPU(Success)) regress::fail(describe(call, error));
}

#define CALL(name, ...) require(#name, GPU(name)(__VA_ARGS__))

void require_device() {
  int count = 0;
  // Not only "no device": a host with no driver answers "insufficient driver".
  const Error error = GPU(GetDeviceCount)(&count);
  if (error != GPU(Success)) regress::no_device(describe("GetDeviceCount", error));
  if (count == 0) regress::no_device("the runtime sees no GPU");
}

// Frees a handle when it goes out of scope, and checks that call too.
template <class Pointee, class Release>
auto own(regress::Probe& probe, Pointee* handle, const char* call, Release release) {
  const auto checked = [&probe, call, release](Pointee* owned) {
    if (const Error error = release(owned); error != GPU(Success)) probe.fail_later(describe(call, error));
  };
  return std::unique_ptr<Pointee, decltype(checked)>(handle, checked);
}

auto upload(regress::Probe& probe, const std::vector<float>& values) {
  void* memory = nullptr;
  CALL(Malloc, &memory, values.size() * sizeof(float));
  auto buffer = own(probe, static_cast<float*>(memory), "Free", GPU(Free));
  CALL(Memcpy, memory, values.data(), values.size() * sizeof(float), GPU(MemcpyHostToDevice));
  return buffer;
}

std::vector<float> download(const float* memory, std::size_t count) {
  std::vector<float> values(count);
  CALL(Memcpy, values.data(), memory, count * sizeof(float), GPU(MemcpyDeviceToHost));
  return values;
}

auto make_event(regress::Probe& probe) {
  GPU(Event_t) event = nullptr;
  CALL(EventCreate, &event);
  return own(probe, event, "EventDestroy", GPU(EventDestroy));
}

template <class Launch>
regress::Timing time_on_device(regress::Probe& probe, Launch launch) {
  const auto begin = make_event(probe), end = make_event(probe);
  return probe.measure([&] {
    CALL(EventRecord, begin.get(), nullptr);
    launch();
    require("LaunchKernel", GPU(GetLastError)());
    CALL(EventRecord, end.get(), nullptr);
    CALL(EventSynchronize, end.get());
    float milliseconds = 0;
    CALL(EventElapsedTime, &milliseconds, begin.get(), end.get());
    return milliseconds * 1e3;
  });
}

void probe_gpu(regress::Probe& probe) {
  const std::string kernel = probe.choice("kernel", {"matmul", "bandwidth"});
  const int size = probe.integer("size", 2048, 1, 16384), count = size * size;
  probe.start();
  require_device();

  const auto a = regress::small_values(count, 1);
  // The output starts as NaN, so an element that no thread writes cannot pass.
  const auto device_a = upload(probe, a), device_c = upload(probe, std::vector<float>(count, NAN));
  if (kernel == "matmul") {
    const auto b = regress::small_values(count, 2);
    const auto device_b = upload(probe, b);
    const unsigned tiles = (size + kTile - 1) / kTile;
    const dim3 grid(tiles, tiles), block(kThreads, kThreads);
    const regress::Timing timing = time_on_device(
        probe, [&] { matmul_tiled<<<grid, block>>>(device_a.get(), device_b.get(), device_c.get(), size); });
    probe.check_matmul(a, b, download(device_c.get(), count), size);
    probe.metric("gflops", 2.0 * count * size / timing.p50_us / 1e3);
  } else {
    const dim3 block(256), grid((count + block.x * 4 - 1) / (block.x * 4));
    const regress::Timing timing =
        time_on_device(probe, [&] { copy_floats<<<grid, block>>>(device_a.get(), device_c.get(), count); });
    probe.check("copy", download(device_c.get(), count), a);
    probe.metric("gb_per_s", 2.0 * count * sizeof(float) / timing.p50_us / 1e3);  // read and written
  }
}

}  // namespace

int main(int argc, char** argv) { return regress::run(argc, argv, probe_gpu); }
