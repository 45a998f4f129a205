// The "board" for a machine without an NPU: a child process computes each delegate.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "board.h"
#include "host_backend.h"

namespace {
// Any program will do that reads the blob's size, the blob and scratch, and writes scratch back.
const char* const command[] = {PYTHON, "-m", "torch_ethos.deploy.npu", MODEL_FOLDER, nullptr};

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

int compute(const uint8_t* blob, size_t blob_size, uint8_t* scratch, size_t scratch_size) {
  const File request(std::tmpfile(), std::fclose), reply(std::tmpfile(), std::fclose);
  if (!request || !reply) return 1;
  const uint32_t size = blob_size;
  std::fwrite(&size, sizeof size, 1, request.get());
  std::fwrite(blob, 1, blob_size, request.get());
  std::fwrite(scratch, 1, scratch_size, request.get());
  if (std::fflush(request.get()) != 0 || std::ferror(request.get())) return 1;
  std::rewind(request.get());

  const pid_t child = fork();
  if (child == 0) {
    dup2(fileno(request.get()), STDIN_FILENO);
    dup2(fileno(reply.get()), STDOUT_FILENO);
    execv(command[0], const_cast<char* const*>(command));
    std::perror(command[0]);
    _exit(127);
  }
  int status;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0) return 1;
  std::rewind(reply.get());
  return std::fread(scratch, 1, scratch_size, reply.get()) != scratch_size;
}
}  // namespace

bool start_npu() { return ethos_host_register(compute) == 0; }
