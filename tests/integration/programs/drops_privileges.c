// Starts a thread and joins it, drops a privilege in the way that it is told, and waits for its input to end.
#include <linux/capability.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int capset(void* header, const void* sets);

static void* work(void* unused) { return unused; }

static long drop(const char* way) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  const struct __user_cap_data_struct none[2] = {0};
  if (strcmp(way, "capset") == 0) return capset(&header, none);
  if (strcmp(way, "syscall") == 0) return syscall(SYS_capset, &header, none);
  if (strcmp(way, "bounding") == 0) return prctl(PR_CAPBSET_DROP, CAP_CHOWN);
  if (strcmp(way, "no_new_privs") == 0) return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (strcmp(way, "one_threads_user") == 0) return syscall(SYS_setresuid, 65534, 65534, 65534);
  if (strcmp(way, "keep_then_use") == 0) {
    const struct __user_cap_data_struct groups[2] = {{1 << CAP_SETGID, 1 << CAP_SETGID, 0}};
    return prctl(PR_SET_KEEPCAPS, 1) || setuid(65534) || capset(&header, groups) || setgid(65534);
  }
  long result = SYS_capset;
  __asm__ volatile("syscall" : "+a"(result) : "D"(&header), "S"(none) : "rcx", "r11", "memory");
  return result;
}

int main(int count, char** arguments) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
  char byte = '.';
  if (count != 2 || drop(arguments[1]) != 0 || write(1, &byte, 1) != 1) return 1;
  return (int)read(0, &byte, 1);
}
