// ExecuTorch's `EthosUBackend` for a machine without the NPU. It treats a delegate as the Cortex-M backend does,
// copying through scratch from the temp allocator, and leaves the computation itself to a callback.
#include "host_backend.h"

#include <executorch/runtime/backend/interface.h>

#include <cstring>
#include <string_view>

namespace {
using namespace executorch::runtime;

struct BlockHeader {
  char name[16];
  uint32_t size;
  char reserved[12];
};

struct Port {
  int32_t shape[6], element_size, offset, region;
};

struct Delegate {
  Span<const uint8_t> blob;
  Span<const Port> inputs, outputs;
  uint32_t scratch_size;
};

EthosHostCompute compute = nullptr;

bool read_ports(const uint8_t* data, size_t size, Span<const Port>& ports) {
  uint32_t count;
  if (size < sizeof count) return false;
  std::memcpy(&count, data, sizeof count);
  ports = {reinterpret_cast<const Port*>(data + sizeof count), count};
  return size == sizeof count + count * sizeof(Port);
}

bool parse(Delegate& delegate) {
  const uint8_t* const data = delegate.blob.data();
  for (size_t at = 0; at + sizeof(BlockHeader) <= delegate.blob.size();) {
    const auto* header = reinterpret_cast<const BlockHeader*>(data + at);
    const std::string_view name(header->name, strnlen(header->name, sizeof header->name));
    at += sizeof *header;
    if (header->size > delegate.blob.size() - at) return false;
    if (name == "vela_end_stream") return true;
    if (name == "scratch_size" && header->size == sizeof delegate.scratch_size) {
      std::memcpy(&delegate.scratch_size, data + at, header->size);
    } else if (name == "inputs" || name == "outputs") {
      if (!read_ports(data + at, header->size, name == "inputs" ? delegate.inputs : delegate.outputs)) return false;
    } else if (name != "vela_bin_stream" && name != "cmd_data" && name != "weight_data") {
      return false;
    }
    at += (size_t{header->size} + 15) / 16 * 16;
  }
  return false;
}

// The real backend checks none of this, and copies whatever it is given.
bool fits(const Port& port, const EValue* argument, size_t scratch_size) {
  if (!argument->isTensor()) return false;
  const auto& tensor = argument->toTensor();
  size_t count = 1;
  for (int32_t extent : port.shape) count *= extent;
  return !executorch::runtime::isFloatingType(tensor.scalar_type()) && tensor.element_size() == port.element_size &&
         size_t(tensor.numel()) == count && port.offset >= 0 && port.offset + tensor.nbytes() <= scratch_size;
}

struct HostBackend final : BackendInterface {
  bool is_available() const override { return true; }

  Result<DelegateHandle*> init(BackendInitContext& context, FreeableBuffer* blob, ArrayRef<CompileSpec>) const override {
    auto* delegate = context.get_runtime_allocator()->allocateInstance<Delegate>();
    if (!delegate) return Error::MemoryAllocationFailed;
    *delegate = {{static_cast<const uint8_t*>(blob->data()), blob->size()}, {}, {}, 0};
    if (!parse(*delegate)) return Error::InvalidProgram;
    return delegate;
  }

  Error execute(BackendExecutionContext& context, DelegateHandle* handle, Span<EValue*> arguments) const override {
    const auto& [blob, inputs, outputs, scratch_size] = *static_cast<Delegate*>(handle);
    if (!compute) return Error::InvalidState;
    if (arguments.size() != inputs.size() + outputs.size()) return Error::InvalidArgument;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Port& port = i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
      if (!fits(port, arguments[i], scratch_size)) return Error::InvalidArgument;
    }
    auto* scratch = static_cast<uint8_t*>(context.allocate(scratch_size, 16));
    if (!scratch) return Error::MemoryAllocationFailed;

    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto& tensor = arguments[i]->toTensor();
      std::memcpy(scratch + inputs[i].offset, tensor.const_data_ptr(), tensor.nbytes());
    }
    if (compute(blob.data(), blob.size(), scratch, scratch_size) != 0) return Error::Internal;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& tensor = arguments[inputs.size() + i]->toTensor();
      std::memcpy(tensor.mutable_data_ptr(), scratch + outputs[i].offset, tensor.nbytes());
    }
    return Error::Ok;
  }
};
}  // namespace

int ethos_host_register(EthosHostCompute callback) {
  static HostBackend backend;
  static const Error status = register_backend({"EthosUBackend", &backend});
  compute = callback;
  return static_cast<int>(status);
}
