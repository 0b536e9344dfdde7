// STAND-IN for the RKNN SDK, written for the tests: only the names that the probe uses. It is not
// binary compatible with the real library.
#pragma once
#include <cstdint>

using rknn_matmul_ctx = std::uint64_t;

enum { RKNN_SUCC = 0 };
enum { RKNN_MM_LAYOUT_NATIVE = 1 };
enum { RKNN_QUANT_TYPE_PER_LAYER_SYM = 0 };
enum { RKNN_FLAG_MEMORY_CACHEABLE = 1 };
enum rknn_core_mask : int {};
enum rknn_matmul_type { RKNN_INT8_MM_INT8_TO_INT32 = 2, RKNN_INT4_MM_INT4_TO_INT16 = 10 };
enum rknn_mem_sync_mode { RKNN_MEMORY_SYNC_TO_DEVICE = 1, RKNN_MEMORY_SYNC_FROM_DEVICE = 2 };

struct rknn_matmul_info {
  std::int32_t M, K, N;
  rknn_matmul_type type;
  std::int16_t AC_layout, AC_quant_type, B_layout, B_quant_type;
};
struct rknn_matmul_tensor_attr {
  char name[2];
  std::uint32_t size, dims[4];
};
struct rknn_matmul_io_attr {
  rknn_matmul_tensor_attr A, B, C;
};
struct rknn_tensor_mem {
  void* virt_addr;
};

int rknn_matmul_create(rknn_matmul_ctx*, rknn_matmul_info*, rknn_matmul_io_attr*);
int rknn_matmul_set_core_mask(rknn_matmul_ctx, rknn_core_mask);
rknn_tensor_mem* rknn_create_mem2(rknn_matmul_ctx, std::uint64_t, std::uint64_t);
int rknn_mem_sync(rknn_matmul_ctx, rknn_tensor_mem*, rknn_mem_sync_mode);
int rknn_matmul_set_io_mem(rknn_matmul_ctx, rknn_tensor_mem*, rknn_matmul_tensor_attr*);
int rknn_matmul_run(rknn_matmul_ctx);
int rknn_destroy_mem(rknn_matmul_ctx, rknn_tensor_mem*);
int rknn_matmul_destroy(rknn_matmul_ctx);
