// STAND-IN for librknnrt on an RK3588: multiplies on the CPU, in the native layouts. The host and the
// "device" have separate copies of each buffer, so a missing sync gives a wrong result.
//
// Every call is logged to standard error. STANDIN_FAIL=N fails the Nth, and STANDIN_FAULT is one of
// no-device, idle, stale, last-element, swapped-rows and other-layout.
#include <rknn_matmul_api.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

namespace {

struct Memory : rknn_tensor_mem {
  std::vector<unsigned char> host, device;
};

struct State {
  rknn_matmul_info info{};
  std::map<char, Memory*> bound;
  int calls = 0, contexts = 0, buffers = 0, runs = 0;
  ~State() { std::fprintf(stderr, "left: %d contexts, %d buffers\n", contexts, buffers); }
} state;

std::string setting(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

bool fault(const char* name) { return setting("STANDIN_FAULT") == name; }

bool fails(const std::string& call) {
  std::fprintf(stderr, "call: %s\n", call.c_str());
  return setting("STANDIN_FAIL") == std::to_string(++state.calls);
}

void require_live(rknn_matmul_ctx context) {
  if (context != 42 || state.contexts != 1) std::abort();
}

int nibble(char tensor, int index) {
  const int bits = state.bound.at(tensor)->device.at(index / 2) >> (index % 2 * 4) & 15;
  return bits < 8 ? bits : bits - 16;
}

}  // namespace

int rknn_matmul_create(rknn_matmul_ctx* context, rknn_matmul_info* info, rknn_matmul_io_attr* tensors) {
  if (fails("rknn_matmul_create") || fault("no-device")) return -1;
  const std::uint32_t m = info->M, k = info->K, n = info->N;
  const bool native = info->AC_layout == RKNN_MM_LAYOUT_NATIVE && info->B_layout == RKNN_MM_LAYOUT_NATIVE;
  if (k % 32 || n % 64 || (info->type == RKNN_INT4_MM_INT4_TO_INT16 && !native)) return -5;
  tensors->A = {"A", m * k / 2, {k / 32, m, fault("other-layout") ? 0u : 32u}};
  tensors->B = {"B", k * n / 2, {n / 64, k / 32, 64, 32}};
  tensors->C = {"C", m * n * 2, {n / 8, m, 8}};
  state.info = *info;
  ++state.contexts;
  *context = 42;
  return 0;
}

int rknn_matmul_set_core_mask(rknn_matmul_ctx context, rknn_core_mask mask) {
  require_live(context);
  return -fails("rknn_matmul_set_core_mask " + std::to_string(mask));
}

rknn_tensor_mem* rknn_create_mem2(rknn_matmul_ctx context, std::uint64_t size, std::uint64_t) {
  require_live(context);
  if (fails("rknn_create_mem2")) return nullptr;
  auto* memory = new Memory{{}, std::vector<unsigned char>(size), std::vector<unsigned char>(size)};
  memory->virt_addr = memory->host.data();
  ++state.buffers;
  return memory;
}

int rknn_mem_sync(rknn_matmul_ctx context, rknn_tensor_mem* handle, rknn_mem_sync_mode mode) {
  require_live(context);
  auto* memory = static_cast<Memory*>(handle);
  if (mode == RKNN_MEMORY_SYNC_TO_DEVICE)
    memory->device = memory->host;
  else
    std::copy(memory->device.begin(), memory->device.end(), memory->host.begin());
  return -fails("rknn_mem_sync");
}

int rknn_matmul_set_io_mem(rknn_matmul_ctx context, rknn_tensor_mem* memory, rknn_matmul_tensor_attr* tensor) {
  require_live(context);
  state.bound[tensor->name[0]] = static_cast<Memory*>(memory);
  return -fails("rknn_matmul_set_io_mem");
}

int rknn_matmul_run(rknn_matmul_ctx context) {
  require_live(context);
  if (fails("rknn_matmul_run")) return -1;
  if (fault("idle") || (fault("stale") && state.runs++)) return 0;
  const int M = state.info.M, K = state.info.K, N = state.info.N;
  auto* c = reinterpret_cast<std::int16_t*>(state.bound.at('C')->device.data());
  for (int m = 0; m < M; ++m)
    for (int n = 0; n < N; ++n) {
      int sum = 0;
      for (int k = 0; k < K; ++k)
        sum += nibble('A', (k / 32 * M + m) * 32 + k % 32) *
               nibble('B', ((n / 64 * (K / 32) + k / 32) * 64 + n % 64) * 32 + k % 32);
      c[(n / 8 * M + (fault("swapped-rows") ? m ^ 1 : m)) * 8 + n % 8] = static_cast<std::int16_t>(sum);
    }
  if (fault("last-element")) ++c[M * N - 1];
  return 0;
}

int rknn_destroy_mem(rknn_matmul_ctx context, rknn_tensor_mem* memory) {
  require_live(context);
  delete static_cast<Memory*>(memory);
  --state.buffers;
  return -fails("rknn_destroy_mem");
}

int rknn_matmul_destroy(rknn_matmul_ctx context) {
  require_live(context);
  --state.contexts;
  return -fails("rknn_matmul_destroy");
}
