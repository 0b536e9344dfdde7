// STAND-IN for the CUDA runtime, so that g++ can run the probe with no GPU. A block's threads are
// coroutines that take turns at each barrier, so the real kernels run. Every launch "takes" 0.25 ms.
//
// Every call is logged to standard error. STANDIN_FAIL=N fails the Nth, and STANDIN_FAULT is one of
// no-device, idle and last-element.
#pragma once
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#define __global__
#define __shared__ static

struct dim3 {
  dim3(unsigned x_ = 1, unsigned y_ = 1) : x(x_), y(y_) {}
  unsigned x, y;
};
struct float4 {
  float x, y, z, w;
};
enum cudaError_t { cudaSuccess = 0, cudaErrorUnknown = 999 };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
using cudaEvent_t = float*;
inline dim3 threadIdx, blockIdx, blockDim;

namespace standin {

inline struct State {
  int calls = 0, buffers = 0, events = 0;
  float clock_ms = 0;
  ~State() { std::fprintf(stderr, "left: %d buffers, %d events\n", buffers, events); }
} state;

inline std::string setting(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

inline bool fault(const char* name) { return setting("STANDIN_FAULT") == name; }

inline cudaError_t call(const char* name) {
  std::fprintf(stderr, "call: %s\n", name);
  return setting("STANDIN_FAIL") == std::to_string(++state.calls) ? cudaErrorUnknown : cudaSuccess;
}

struct Thread {
  ucontext_t context;
  char stack[32768];
};
inline ucontext_t scheduler, *current;
inline std::function<void()> kernel;
inline bool at_barrier;

// What the test puts in place of kernel<<<grid, block>>>(arguments).
template <class Kernel, class... Arguments>
void launch(Kernel function, dim3 grid, dim3 block, Arguments... arguments) {
  state.clock_ms += 0.25f;
  if (fault("idle")) return;
  kernel = [&] { function(arguments...); };
  blockDim = block;
  std::vector<Thread> threads(block.x * block.y);
  for (unsigned index = 0; index < grid.x * grid.y; ++index) {
    blockIdx = {index % grid.x, index / grid.x};
    for (Thread& thread : threads) {
      getcontext(&thread.context);
      thread.context.uc_stack.ss_sp = thread.stack;
      thread.context.uc_stack.ss_size = sizeof thread.stack;
      thread.context.uc_link = &scheduler;
      makecontext(&thread.context, [] { kernel(); }, 0);
    }
    do {
      at_barrier = false;
      for (unsigned i = 0; i < threads.size(); ++i) {
        threadIdx = {i % block.x, i / block.x};
        swapcontext(&scheduler, current = &threads[i].context);
      }
    } while (at_barrier);
  }
}

}  // namespace standin

inline void __syncthreads() {
  standin::at_barrier = true;
  swapcontext(standin::current, &standin::scheduler);
}

inline const char* cudaGetErrorString(cudaError_t) { return "injected fault"; }

inline cudaError_t cudaGetLastError() { return standin::call("cudaLaunchKernel"); }

inline cudaError_t cudaGetDeviceCount(int* count) {
  *count = !standin::fault("no-device");
  return standin::call(__func__);
}

inline cudaError_t cudaMalloc(void** memory, std::size_t size) {
  if (standin::call(__func__)) return cudaErrorUnknown;
  *memory = std::calloc(size, 1);
  ++standin::state.buffers;
  return cudaSuccess;
}

inline cudaError_t cudaFree(void* memory) {
  std::free(memory);
  --standin::state.buffers;
  return standin::call(__func__);
}

inline cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
  std::memcpy(to, from, size);
  if (kind == cudaMemcpyDeviceToHost && standin::fault("last-element"))
    ++static_cast<float*>(to)[size / sizeof(float) - 1];
  return standin::call(__func__);
}

inline cudaError_t cudaEventCreate(cudaEvent_t* event) {
  if (standin::call(__func__)) return cudaErrorUnknown;
  *event = new float();
  ++standin::state.events;
  return cudaSuccess;
}

inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  --standin::state.events;
  return standin::call(__func__);
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, void*) {
  *event = standin::state.clock_ms;
  return standin::call(__func__);
}

inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return standin::call(__func__); }

inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t begin, cudaEvent_t end) {
  *milliseconds = *end - *begin;
  return standin::call(__func__);
}
