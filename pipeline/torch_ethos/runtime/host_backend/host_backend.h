#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {
// Computes one delegate: reads its inputs from scratch, writes its outputs there, and returns 0.
typedef int (*EthosHostCompute)(const uint8_t* blob, size_t blob_size, uint8_t* scratch, size_t scratch_size);

// Registers the backend as `EthosUBackend`. Returns 0, or ExecuTorch's error code.
int ethos_host_register(EthosHostCompute callback);
}
