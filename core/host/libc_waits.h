// The functions of libc in which a thread may sleep.
#pragma once

#include <string_view>

namespace heapmon {

template <class Visit>
void for_each_word(std::string_view words, Visit visit) {
  for (size_t end = 0; (end = words.find(' ')) != std::string_view::npos; words.remove_prefix(end + 1)) {
    visit(std::string_view(words.data(), end));
  }
}

// These do nothing but wait, or wait and move bytes. None of them returns, stores or frees a pointer that only its own
// frame holds, so the leak scan can leave out their local variables. A function that is missing here can only hide a
// leak. One that does not belong here could make a reachable block look leaked.
template <class Visit>
void for_each_plain_wait(Visit visit) {
  for_each_word(
      "pause sleep usleep nanosleep clock_nanosleep thrd_sleep syscall "
      "sigsuspend sigwait sigwaitinfo sigtimedwait wait waitpid wait3 wait4 waitid "
      "poll ppoll select pselect epoll_wait epoll_pwait epoll_pwait2 __poll_chk __ppoll_chk "
      "sem_wait sem_timedwait sem_clockwait semop semtimedop "
      "pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_barrier_wait "
      "pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock __lll_lock_wait_private "
      "pthread_rwlock_rdlock pthread_rwlock_timedrdlock pthread_rwlock_clockrdlock "
      "pthread_rwlock_wrlock pthread_rwlock_timedwrlock pthread_rwlock_clockwrlock "
      "pthread_join pthread_timedjoin_np pthread_clockjoin_np "
      "cnd_wait cnd_timedwait mtx_lock mtx_timedlock thrd_join "
      "open flock lockf fcntl accept accept4 connect "
      "read readv recv recvfrom recvmsg recvmmsg msgrcv mq_timedreceive eventfd_read __read_chk __recv_chk "
      "write writev send sendto sendmsg sendmmsg msgsnd mq_timedsend "
      "getc getchar fgetc _IO_default_uflow _IO_file_underflow ",
      visit);
}

// These do more than wait.
template <class Visit>
void for_each_other_wait(Visit visit) {
  for_each_word(
      "fgets fgets_unlocked __fgets_chk fread fread_unlocked __fread_chk getline getdelim __getdelim __uflow "
      "scanf fscanf __isoc99_scanf __isoc99_fscanf __isoc23_scanf __isoc23_fscanf "
      "fopen fclose fflush fwrite fputs puts printf fprintf __printf_chk __fprintf_chk "
      "system pclose getaddrinfo pread pwrite fsync fdatasync sendfile splice ioctl ",
      visit);
}

}  // namespace heapmon
