// SPDX-License-Identifier: GPL-2.0-or-later
#include "messages.h"

#include "kernel.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"

static Bool locks(UInt call, const UWord *arguments) {
  if (call != __NR_fcntl)
    return call == __NR_flock || call == __NR_semop || call == __NR_semtimedop;
  UWord command = arguments[1];
  return command == VKI_F_SETLK || command == VKI_F_SETLKW || command == VKI_F_OFD_SETLK ||
         command == VKI_F_OFD_SETLKW;
}

Bool call_sends(UInt call, const UWord *arguments) {
  switch (call) {
    case __NR_write:
    case __NR_writev:
    case __NR_sendfile:
    case __NR_close:
      return kernel_is_channel(arguments[0]);
    case __NR_sendto:
    case __NR_sendmsg:
    case __NR_sendmmsg:
    case __NR_connect:
    case __NR_shutdown:
    case __NR_msgsnd:
    case __NR_mq_timedsend:
    case __NR_kill:
    case __NR_tkill:
    case __NR_tgkill:
      return True;
    default:
      return locks(call, arguments);
  }
}

Bool call_receives(UInt call, const UWord *arguments) {
  switch (call) {
    case __NR_read:
    case __NR_readv:
      return kernel_is_channel(arguments[0]);
    case __NR_recvfrom:
    case __NR_recvmsg:
    case __NR_recvmmsg:
    case __NR_accept:
    case __NR_accept4:
    case __NR_poll:
    case __NR_ppoll:
    case __NR_select:
    case __NR_pselect6:
    case __NR_epoll_wait:
    case __NR_epoll_pwait:
    case __NR_wait4:
    case __NR_waitid:
    case __NR_msgrcv:
    case __NR_mq_timedreceive:
    case __NR_rt_sigtimedwait:
      return True;
    default:
      return locks(call, arguments);
  }
}
