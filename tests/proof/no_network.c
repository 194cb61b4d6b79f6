/* Preloaded into envgen and all that it starts. Each program outside the folder in KEEPS_NETWORK gets a network of its
   own, with only loopback. So envgen can download, and a project's setup.py or training script cannot. */
#define _GNU_SOURCE
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

__attribute__((constructor)) static void leave_the_network(int count, char **words) {
    const char *kept = getenv("KEEPS_NETWORK");
    if (!kept || (count && strncmp(words[0], kept, strlen(kept)) == 0))
        return;
    if (unshare(CLONE_NEWNET)) {
        perror("cannot leave the network");
        _exit(125);
    }
    unsetenv("KEEPS_NETWORK"); /* Its children share this network. */

    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int any = socket(AF_INET, SOCK_DGRAM, 0);
    ioctl(any, SIOCSIFFLAGS, &loopback);
    close(any);
}
