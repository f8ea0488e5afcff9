// Surviving questions that a target does not expect. LLVM answers those with an assertion, a fatal error, a crash or an
// endless loop.
#pragma once

#include <csetjmp>
#include <csignal>
#include <string>
#include <vector>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/raw_ostream.h"

namespace isolation {

sigjmp_buf *innermost = nullptr;
/// How often the processor's clock has struck since an attempt last began or ended.
volatile std::sig_atomic_t idleTicks = 0;
constexpr int tickMicroseconds = 10'000, tickLimit = 100;
/// An endless loop may also allocate without end. In bytes: the size of the process when it began and at the first tick
/// of the attempt, and the most that an attempt and a process may add.
volatile long sizeAtStart = 0, sizeAtFirstTick = 0;
constexpr long attemptGrowthLimit = 64L << 20, processGrowthLimit = 512L << 20;

long residentBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return usage.ru_maxrss;
#else
  return usage.ru_maxrss * 1024;
#endif
}

[[noreturn]] void giveUp() {
  if (innermost == nullptr)
    _exit(1);
  siglongjmp(*innermost, 1);
}

void onSignal(int number) {
  if (number != SIGPROF)
    giveUp();
  const long size = residentBytes();
  if (size - sizeAtStart > processGrowthLimit)
    _exit(1);
  if (idleTicks == 0)
    sizeAtFirstTick = size;
  idleTicks = idleTicks + 1;
  if (innermost != nullptr && (idleTicks > tickLimit || size - sizeAtFirstTick > attemptGrowthLimit))
    giveUp();
}

/// Makes each way in which LLVM can fail end the innermost attempt, quietly.
void catchFailures() {
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  const rlimit noCore{0, 0};
  setrlimit(RLIMIT_CORE, &noCore);
  // An endless recursion leaves no room on the stack for the handler.
  static char spare[1 << 16];
  stack_t stack{};
  stack.ss_sp = spare;
  stack.ss_size = sizeof spare;
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = onSignal;
  action.sa_flags = SA_NODEFER | SA_ONSTACK | SA_RESTART;
  for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGPROF})
    sigaction(number, &action, nullptr);
  sizeAtStart = residentBytes();
  const itimerval ticks{{0, tickMicroseconds}, {0, tickMicroseconds}};
  setitimer(ITIMER_PROF, &ticks, nullptr);
  // For a wait that uses no processor time.
  alarm(600);
  llvm::install_fatal_error_handler([](void *, const char *, bool) { giveUp(); });
}

} // namespace isolation

/// Whether `ask` returned. It is for use inside `apart`, since what it abandons stays as it is.
bool attempt(llvm::function_ref<void()> ask) {
  sigjmp_buf here;
  sigjmp_buf *const outer = isolation::innermost;
  const bool returned = [&] {
    if (sigsetjmp(here, 0) != 0)
      return false;
    isolation::idleTicks = 0;
    isolation::innermost = &here;
    ask();
    return true;
  }();
  isolation::innermost = outer;
  isolation::idleTicks = 0;
  return returned;
}

using Answers = std::vector<std::string>;

/// Runs `ask` in a process of its own, where no damage outlasts it. Each answer that it gives to its argument is added
/// to `answers`, out of the reach of later damage. Returns whether it came to its end.
bool collect(Answers &answers, llvm::function_ref<void(llvm::function_ref<void(const std::string &)>)> ask) {
  int ends[2];
  const pid_t child = pipe(ends) == 0 ? fork() : -1;
  if (child < 0)
    llvm::report_fatal_error("cannot start a process", false);
  if (child == 0) {
    close(ends[0]);
    isolation::catchFailures();
    const auto send = [&](const std::string &answer) {
      llvm::raw_fd_ostream(ends[1], false, true) << std::to_string(answer.size()) + ' ' + answer;
    };
    _exit(attempt([&] { ask(send); }) ? 0 : 1);
  }
  close(ends[1]);
  std::string received;
  char buffer[1 << 16];
  for (ssize_t count = 0; (count = read(ends[0], buffer, sizeof buffer)) > 0;)
    received.append(buffer, count);
  close(ends[0]);
  int status = 1;
  waitpid(child, &status, 0);
  llvm::StringRef rest = received;
  for (size_t size = 0; !rest.consumeInteger(10, size) && size < rest.size(); rest = rest.substr(size + 1))
    answers.push_back(rest.substr(1, size).str());
  return status == 0;
}

/// What `ask` answers in a process of its own. Nothing, if it fails.
Answers apart(llvm::function_ref<Answers()> ask) {
  Answers answers;
  const bool ended = collect(answers, [&](const auto &send) {
    for (const std::string &answer : ask())
      send(answer);
  });
  return ended ? answers : Answers();
}

/// The answers to `count` questions, of which one that fails may first damage memory. Its answer is empty, and a new
/// process goes on with the next.
Answers eachApart(size_t count, llvm::function_ref<std::string(size_t)> ask) {
  Answers answers;
  const auto askRest = [&](const auto &send) {
    for (size_t number = answers.size(); number < count; ++number)
      send(ask(number));
  };
  while (answers.size() < count)
    if (!collect(answers, askRest) && answers.size() < count)
      answers.emplace_back();
  return answers;
}
