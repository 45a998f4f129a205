// Loads the model into static pools of the sizes in model.h, and runs its self-test.
//
// To see what too little memory does, give smaller sizes: firmware [PLANNED [TEMP [METHOD]]]
#include <executorch/extension/data_loader/buffer_data_loader.h>
#include <executorch/runtime/executor/program.h>
#include <executorch/runtime/platform/runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "board.h"
#include "model.h"

using namespace executorch::runtime;

// On a board, the linker script must put the temp pool and fast scratch where the memory mode expects them.
MODEL_ALIGNED static uint8_t planned_pool[std::max(MODEL_PLANNED_POOL_SIZE, 1)];
MODEL_ALIGNED static uint8_t temp_pool[std::max(MODEL_TEMP_POOL_SIZE, 1)];
MODEL_ALIGNED static uint8_t method_pool[MODEL_METHOD_POOL_SIZE];
MODEL_ALIGNED static uint8_t fast_scratch[std::max(MODEL_FAST_SCRATCH_SIZE, 1)];

// ExecuTorch's Ethos-U backend looks for these two.
extern "C" {
unsigned char* ethosu_fast_scratch = MODEL_FAST_SCRATCH_SIZE ? fast_scratch : nullptr;
size_t ethosu_fast_scratch_size = MODEL_FAST_SCRATCH_SIZE;
}

static void check(Error error, const char* step) {
  if (error == Error::Ok) return;
  std::printf("%s failed with error 0x%x\n", step, unsigned(error));
  std::exit(1);
}

static bool self_test(Method& method) {
  // An input that is a plain number keeps the value that it had at export, but must be set all the same.
  for (size_t i = 0; i < method.inputs_size(); ++i) {
    if (const EValue& input = method.get_input(i); !input.isTensor()) check(method.set_input(input, i), "set_input");
  }
  // Input tensors lie in the planned pool, so a camera could write straight into them.
  for (int i = 0; i < MODEL_INPUT_COUNT; ++i) {
    void* input = method.mutable_input(model_inputs[i].position).toTensor().mutable_data_ptr();
    std::memcpy(input, model_self_test_inputs[i], model_inputs[i].size);
  }
  check(method.execute(), "execute");

  size_t errors = 0;
  for (int i = 0; i < MODEL_OUTPUT_COUNT; ++i) {
    errors += model_self_test_errors(i, method.get_output(model_outputs[i].position).toTensor().const_data_ptr());
  }
  std::printf("self-test %s: %u wrong values\n", errors ? "FAILED" : "passed", unsigned(errors));
  return errors == 0;
}

int main(int argc, char** argv) {
  const auto size = [&](int argument, unsigned long most) -> uint32_t {
    return argument < argc ? std::min(std::strtoul(argv[argument], nullptr, 10), most) : most;
  };
  runtime_init();
  check(start_npu() ? Error::Ok : Error::Internal, "start_npu");

  Span<uint8_t> planned_buffer(planned_pool, size(1, MODEL_PLANNED_POOL_SIZE));
  HierarchicalAllocator planned({&planned_buffer, 1});
  MemoryAllocator temp(size(2, MODEL_TEMP_POOL_SIZE), temp_pool);
  MemoryAllocator structures(size(3, MODEL_METHOD_POOL_SIZE), method_pool);
  MemoryManager memory(&structures, &planned, &temp);

  executorch::extension::BufferDataLoader loader(model_pte, MODEL_PTE_SIZE);
  Result<Program> program = Program::load(&loader);
  check(program.error(), "Program::load");
  Result<Method> method = program->load_method("forward", &memory);
  check(method.error(), "load_method");
  const auto* unused = static_cast<uint8_t*>(structures.allocate(0, 1));
  std::printf("method pool: %u of %u bytes used\n", unsigned(unused - method_pool), unsigned(structures.size()));

  return self_test(*method) ? 0 : 1;
}
