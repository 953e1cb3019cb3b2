/* Checks of what ib_umad gives, by system calls alone. kernel.rs runs each on the host H1. */

#define _GNU_SOURCE
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/ib_user_mad.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s (errno: %m)\n", __LINE__, #condition), exit(1)))
#define FAILS(call, error) (errno = 0, CHECK((call) == -1 && errno == (error)))

#define UMAD "/dev/infiniband/umad0"
#define ISSM "/dev/infiniband/issm0"
#define PORT "/sys/class/infiniband/sim0/ports/1"

enum { HEADER = 64, OLD_HEADER = 56, MAD = 256, DIRECTED = 0x81, VENDOR = 0x30, GET = 1, GET_RESP = 0x81, IS_SM = 2 };

/* What the compiler calls under _FORTIFY_SOURCE. */
int __open_2(const char *, int);
int __open64_2(const char *, int);
int __openat_2(int, const char *, int);
ssize_t __read_chk(int, void *, size_t, size_t);

struct record {
    struct ib_user_mad_hdr header;
    uint8_t mad[MAD];
};

static uint64_t tid_of(const uint8_t *mad) {
    uint64_t tid;
    memcpy(&tid, mad + 8, sizeof tid);
    return be64toh(tid);
}

/* A Get of NodeInfo from the host's switch. */
static struct record node_info(uint32_t agent, uint64_t tid) {
    struct record request = {
        .header = {.id = agent, .timeout_ms = 60000, .lid = 0xffff},
        .mad = {1, DIRECTED, 1, GET, [7] = 1, [17] = 0x11, [32] = 0xff, 0xff, 0xff, 0xff, [129] = 1},
    };
    tid = htobe64(tid);
    memcpy(request.mad + 8, &tid, sizeof tid);
    return request;
}

static void ask(int fd, uint32_t agent, uint64_t tid) {
    struct record request = node_info(agent, tid);
    CHECK(write(fd, &request, sizeof request) == sizeof request);
}

static uint64_t answer(int fd) {
    struct record reply;
    CHECK(read(fd, &reply, sizeof reply) == sizeof reply);
    CHECK(reply.header.status == 0 && reply.header.length == sizeof reply && reply.mad[3] == GET_RESP);
    return tid_of(reply.mad);
}

static uint32_t add_agent(int fd) {
    struct ib_user_mad_reg_req2 request = {.id = 99, .mgmt_class = DIRECTED, .mgmt_class_version = 1};
    CHECK(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &request) == 0);
    return request.id;
}

static int open_umad(int flags) {
    int fd = open(UMAD, O_RDWR | flags);
    CHECK(fd >= 0 && add_agent(fd) == 0);
    return fd;
}

static int events(int fd, int timeout) {
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    CHECK(poll(&watch, 1, timeout) >= 0);
    return watch.revents;
}

static int port_attribute(const char *path) {
    FILE *file = fopen(path, "r");
    int value;
    CHECK(file && fscanf(file, "%i", &value) == 1 && fclose(file) == 0);
    return value;
}

static void expect_success(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void exchange_with_old_header(int fd) {
    struct record request = node_info(0, 7);
    uint8_t bytes[OLD_HEADER + MAD];
    memcpy(mempcpy(bytes, &request.header, OLD_HEADER), request.mad, MAD);
    CHECK(write(fd, bytes, sizeof bytes) == sizeof bytes);
    CHECK(read(fd, bytes, sizeof bytes) == sizeof bytes);
    CHECK(bytes[OLD_HEADER + 3] == GET_RESP && (uint32_t)tid_of(bytes + OLD_HEADER) == 7);
}

static void the_first_registration_settles_the_header(void) {
    struct ib_user_mad_reg_req request = {.id = 99, .mgmt_class = DIRECTED, .mgmt_class_version = 1};
    int old = open(UMAD, O_RDWR);
    CHECK(ioctl(old, IB_USER_MAD_REGISTER_AGENT, &request) == 0 && request.id == 0);
    FAILS(ioctl(old, IB_USER_MAD_ENABLE_PKEY, NULL), EINVAL);
    CHECK(add_agent(old) == 1);
    exchange_with_old_header(old);

    int enabled = open(UMAD, O_RDWR);
    CHECK(ioctl(enabled, IB_USER_MAD_ENABLE_PKEY, NULL) == 0);
    CHECK(ioctl(enabled, IB_USER_MAD_REGISTER_AGENT, &request) == 0);
    ask(enabled, 0, 8);
    CHECK((uint32_t)answer(enabled) == 8);
}

static void bad_ioctls_give_the_kernels_errno(void) {
    int fd = open(UMAD, O_RDWR), rival = open(UMAD, O_RDWR);
    struct ib_user_mad_reg_req2 getter = {.mgmt_class = DIRECTED, .mgmt_class_version = 1, .method_mask = {1 << GET}};
    struct ib_user_mad_reg_req2 bad = getter;
    bad.qpn = 2;
    FAILS(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &bad), EINVAL);
    bad = getter, bad.rmpp_version = 1;
    FAILS(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &bad), EINVAL);
    bad = getter, bad.flags = 6;
    FAILS(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &bad), EINVAL);
    CHECK(bad.flags == IB_USER_MAD_REG_FLAGS_CAP);
    FAILS(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, NULL), EFAULT);
    FAILS(ioctl(fd, _IO(RDMA_IOCTL_MAGIC, 9), NULL), ENOTTY);

    CHECK(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &getter) == 0);
    for (uint32_t id = 1; id < 32; id++)
        CHECK(add_agent(fd) == id);
    bad = getter, bad.method_mask[0] = 0;
    FAILS(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &bad), ENOMEM);
    uint32_t id = 5;
    CHECK(ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &id) == 0);
    FAILS(ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT, &id), EINVAL);
    CHECK(add_agent(fd) == 5);

    struct ib_user_mad_reg_req same = {.mgmt_class = DIRECTED, .mgmt_class_version = 1, .method_mask = {1 << GET}};
    FAILS(ioctl(rival, IB_USER_MAD_REGISTER_AGENT, &same), EINVAL);
    close(fd);
    CHECK(ioctl(rival, IB_USER_MAD_REGISTER_AGENT, &same) == 0);
}

static void bad_reads_and_writes_give_the_kernels_errno(void) {
    int fd = open_umad(O_NONBLOCK);
    struct record record[2] = {node_info(0, 1)};
    FAILS(write(fd, record, HEADER - 1), EINVAL);
    FAILS(write(fd, record, HEADER + 35), EINVAL);
    FAILS(write(fd, record, HEADER + MAD + 1), EINVAL);
    record->header.id = 32;
    FAILS(write(fd, record, sizeof *record), EINVAL);
    record->header.id = 1;
    FAILS(write(fd, record, sizeof *record), EIO);
    *record = node_info(0, 1), record->mad[129] = 2;
    FAILS(write(fd, record, sizeof *record), EINVAL);

    FAILS(read(fd, record, sizeof *record), EAGAIN);
    CHECK(events(fd, 0) == 0);
    ask(fd, 0, 1);
    CHECK(events(fd, -1) == POLLIN);
    FAILS(read(fd, record, 10), EINVAL);
    FAILS(read(fd, record, sizeof *record - 1), EINVAL);
    CHECK(__read_chk(fd, record, sizeof record, sizeof record) == sizeof *record);
    CHECK(events(fd, 0) == 0);
}

static void each_agent_has_its_own_half_of_the_tid(void) {
    int fd = open_umad(0);
    const uint64_t tid = 0xdeadbeef00000007;
    ask(fd, 0, tid);
    uint64_t first = answer(fd);
    ask(fd, add_agent(fd), tid);
    uint64_t second = answer(fd);
    CHECK((uint32_t)first == 7 && (uint32_t)second == 7 && first != tid && second != tid && first != second);
}

static void a_timeout_comes_back_as_a_header(void) {
    int fd = open_umad(0);
    struct record lost = node_info(add_agent(fd), 3), reply;
    lost.mad[7] = 2, lost.mad[130] = 99;
    CHECK(write(fd, &lost, sizeof lost) == sizeof lost);
    FAILS(write(fd, &lost, sizeof lost), EINVAL);

    lost.mad[15] = 4, lost.header.timeout_ms = 10, lost.header.retries = 2;
    CHECK(write(fd, &lost, sizeof lost) == sizeof lost);
    CHECK(read(fd, &reply, sizeof reply) == HEADER + 24);
    CHECK(reply.header.status == ETIMEDOUT && reply.header.id == 1 && reply.header.lid == 0xffff);
    CHECK(reply.mad[3] == GET && (uint32_t)tid_of(reply.mad) == 4);
}

static void a_long_mad_waits_for_a_buffer_that_fits(void) {
    enum { VENDOR_HEADERS = 40, LENGTH = HEADER + 1000000 };
    struct ib_user_mad_reg_req2 agent = {.qpn = 1, .mgmt_class = VENDOR, .mgmt_class_version = 1, .oui = 0x1405,
                                         .rmpp_version = 1};
    int sender = open(UMAD, O_RDWR), receiver = open(UMAD, O_RDWR);
    CHECK(ioctl(sender, IB_USER_MAD_REGISTER_AGENT2, &agent) == 0);
    agent.method_mask[0] = 1 << GET;
    CHECK(ioctl(receiver, IB_USER_MAD_REGISTER_AGENT2, &agent) == 0);

    uint8_t *sent = malloc(LENGTH), *received = malloc(LENGTH);
    for (int at = 0; at < LENGTH; at++)
        sent[at] = at % 251;
    struct record start = {
        .header = {.retries = 3, .qpn = htobe32(1), .lid = htobe16(port_attribute(PORT "/lid"))},
        .mad = {1, VENDOR, 1, GET, [26] = 1, [38] = 0x14, 0x05},
    };
    memcpy(sent, &start, HEADER + VENDOR_HEADERS);
    CHECK(write(sender, sent, LENGTH) == LENGTH);

    struct record first;
    FAILS(read(receiver, &first, sizeof first - 1), EINVAL);
    FAILS(read(receiver, &first, sizeof first), ENOSPC);
    CHECK(first.header.length == LENGTH && first.header.lid == start.header.lid && first.mad[1] == VENDOR);
    start.mad[15] = 1, start.mad[26] = 0;
    CHECK(write(sender, &start, sizeof start) == sizeof start);
    CHECK(events(receiver, 0) == POLLIN);
    FAILS(read(receiver, received, LENGTH - 1), ENOSPC);
    CHECK(read(receiver, received, LENGTH) == LENGTH);
    const int data = HEADER + VENDOR_HEADERS;
    CHECK(memcmp(sent + data, received + data, LENGTH - data) == 0);
    CHECK(read(receiver, received, LENGTH) == sizeof start && events(receiver, 0) == 0);
}

static void issm_has_one_holder(void) {
    CHECK(!(port_attribute(PORT "/cap_mask") & IS_SM));
    int held = open(ISSM, O_RDWR), told[2];
    CHECK(held >= 0 && port_attribute(PORT "/cap_mask") & IS_SM);
    FAILS(open(ISSM, O_RDWR | O_NONBLOCK), EAGAIN);

    CHECK(pipe(told) == 0);
    pid_t waiter = fork();
    if (waiter == 0) {
        close(held);
        CHECK(open(ISSM, O_RDWR) >= 0 && write(told[1], "", 1) == 1);
        pause();
    }
    while (system("\"$WEFT\" sim show | grep -q 'waits for issm'") != 0) {}
    CHECK(events(told[0], 0) == 0);
    close(held);
    CHECK(events(told[0], -1) == POLLIN);
    FAILS(open(ISSM, O_RDWR | O_NONBLOCK), EAGAIN);

    CHECK(kill(waiter, SIGKILL) == 0 && waitpid(waiter, NULL, 0) == waiter);
    CHECK(!(port_attribute(PORT "/cap_mask") & IS_SM));
    for (int round = 0; round < 100; round++)
        CHECK((held = open(ISSM, O_RDWR | O_NONBLOCK)) >= 0 && close(held) == 0);
}

static void a_removed_device_fails_every_call(void) {
    int fd = open_umad(O_NONBLOCK), blocking = open_umad(0), issm = open(ISSM, O_RDWR);
    struct record record = node_info(0, 2);
    ask(fd, 0, 1);
    CHECK(events(fd, -1) == POLLIN);
    pid_t reader = fork();
    if (reader == 0) {
        FAILS(read(blocking, &record, sizeof record), EIO);
        exit(0);
    }

    CHECK(system("\"$WEFT\" sim fault power-off H1") == 0);
    expect_success(reader);
    FAILS(open(UMAD, O_RDWR), ENOENT);
    FAILS(access(PORT, F_OK), ENOENT);
    CHECK(system("\"$WEFT\" sim fault power-on H1") == 0);

    struct ib_user_mad_reg_req2 agent = {0};
    FAILS(write(fd, &record, sizeof record), EIO);
    FAILS(read(fd, &record, sizeof record), EIO);
    FAILS(ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent), EPIPE);
    CHECK(events(fd, 0) & POLLERR);

    CHECK(open(ISSM, O_RDWR | O_NONBLOCK) >= 0 && close(issm) == 0 && port_attribute(PORT "/cap_mask") & IS_SM);
    fd = open_umad(0);
    ask(fd, 0, 3);
    CHECK((uint32_t)answer(fd) == 3);
}

enum { INHERITED = 40 };

static void after_exec(void) {
    ask(INHERITED, 0, 2);
    CHECK((uint32_t)answer(INHERITED) == 2);
}

static void descriptors_survive_dup_fork_and_exec(void) {
    int fd = open_umad(O_CLOEXEC);
    CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC && fcntl(open_umad(0), F_GETFD) == 0 && dup2(fd, INHERITED) == INHERITED);
    /* Close all other descriptors, as a daemon does. The pipes then reuse the number of the library's connection. */
    int ends[2];
    for (int other = 3; other < INHERITED; other++)
        close(other);
    for (int count = 0; count < 4; count++)
        CHECK(pipe(ends) == 0);

    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, INHERITED, &event) == 0 && epoll_wait(poller, &event, 1, 0) == 0);
    pid_t child = fork();
    if (child == 0) {
        ask(INHERITED, 0, 1);
        exit(0);
    }
    fd_set set = {0};
    FD_SET(INHERITED, &set);
    CHECK(epoll_wait(poller, &event, 1, -1) == 1 && select(INHERITED + 1, &set, NULL, NULL, NULL) == 1);
    CHECK((uint32_t)answer(INHERITED) == 1);
    expect_success(child);
    execl("/proc/self/exe", "kernel", "after_exec", NULL);
    CHECK(!"exec failed");
}

enum { WRITERS = 4, EACH = 2000 };
static int shared;

static void *write_many(void *first) {
    for (uintptr_t tid = (uintptr_t)first; tid < (uintptr_t)first + EACH; tid++)
        ask(shared, 0, tid);
    return NULL;
}

static void one_thread_reads_while_others_write(void) {
    static char seen[WRITERS * EACH];
    pthread_t writers[WRITERS];
    shared = open_umad(0);
    for (uintptr_t index = 0; index < WRITERS; index++)
        CHECK(pthread_create(&writers[index], NULL, write_many, (void *)(index * EACH)) == 0);
    for (int count = 0; count < WRITERS * EACH; count++) {
        uint32_t tid = answer(shared);
        CHECK(tid < WRITERS * EACH && !seen[tid]++);
    }
    for (int index = 0; index < WRITERS; index++)
        CHECK(pthread_join(writers[index], NULL) == 0);
}

static void *read_one(void *fd) {
    answer(*(int *)fd);
    return NULL;
}

static void *write_one(void *fd) {
    for (;;)
        CHECK(write(*(int *)fd, "", 1) == 1);
}

static void *open_one(void *path) {
    for (;;)
        CHECK(close(open(path, O_RDONLY)) == 0);
}

static void cancel(void *(*work)(void *), void *argument) {
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0 && pthread_cancel(thread) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void ignore(int signal) {}

static void a_blocked_read_can_be_interrupted_and_cancelled(void) {
    int fds[3] = {open_umad(0)};
    CHECK(pipe(fds + 1) == 0);
    cancel(read_one, &fds[0]);
    cancel(read_one, &fds[1]);
    cancel(write_one, &fds[2]);
    cancel(open_one, "/dev/null");
    cancel(open_one, PORT "/lid");

    struct record record;
    CHECK(open(ISSM, O_RDWR) >= 0 && sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL) == 0);
    FAILS(read(fds[0], &record, sizeof record), EINTR);
    FAILS(open(ISSM, O_RDWR), EINTR);
}

static void a_reader_that_lags_loses_nothing_and_holds_up_nobody(void) {
    enum { COUNT = 10000 };
    int lagging = open_umad(0), other = open_umad(0);
    for (int tid = 0; tid < COUNT; tid++)
        ask(lagging, 0, tid);
    ask(other, 0, 1);
    CHECK((uint32_t)answer(other) == 1);
    for (uint32_t tid = 0; tid < COUNT; tid++)
        CHECK((uint32_t)answer(lagging) == tid);
}

static void every_way_to_open_is_simulated(void) {
    int fds[] = {open64(UMAD, O_RDWR), openat(AT_FDCWD, UMAD, O_RDWR), openat64(AT_FDCWD, UMAD, O_RDWR),
                 __open_2(UMAD, O_RDWR), __open64_2(UMAD, O_RDWR), __openat_2(AT_FDCWD, UMAD, O_RDWR),
                 open("//dev/./shm/../infiniband//umad0", O_RDWR)};
    for (size_t index = 0; index < sizeof fds / sizeof *fds; index++)
        CHECK(add_agent(fds[index]) == 0);
    struct stat status;
    CHECK(stat(PORT, &status) == 0 && S_ISDIR(status.st_mode) && access(ISSM, F_OK) == 0);
    FAILS(open(PORT "/lid", O_WRONLY), EACCES);
    FAILS(open("/dev/infiniband/umad1", O_RDWR), ENOENT);
    FAILS(open("/dev/infiniband/uverbs0", O_RDWR), ENOENT);
    FAILS(socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA), EPROTONOSUPPORT);

    umask(0);
    int own = open("infiniband", O_CREAT | O_WRONLY, 0640);
    CHECK(fstat(own, &status) == 0 && (status.st_mode & 0777) == 0640 && unlink("infiniband") == 0);
}

#define RUN_IF_NAMED(check) \
    if (strcmp(arguments[1], #check) == 0) \
        check(), puts("passed")

int main(int count, char **arguments) {
    CHECK(count == 2);
    RUN_IF_NAMED(the_first_registration_settles_the_header);
    RUN_IF_NAMED(bad_ioctls_give_the_kernels_errno);
    RUN_IF_NAMED(bad_reads_and_writes_give_the_kernels_errno);
    RUN_IF_NAMED(each_agent_has_its_own_half_of_the_tid);
    RUN_IF_NAMED(a_timeout_comes_back_as_a_header);
    RUN_IF_NAMED(a_long_mad_waits_for_a_buffer_that_fits);
    RUN_IF_NAMED(issm_has_one_holder);
    RUN_IF_NAMED(a_removed_device_fails_every_call);
    RUN_IF_NAMED(descriptors_survive_dup_fork_and_exec);
    RUN_IF_NAMED(after_exec);
    RUN_IF_NAMED(one_thread_reads_while_others_write);
    RUN_IF_NAMED(a_blocked_read_can_be_interrupted_and_cancelled);
    RUN_IF_NAMED(a_reader_that_lags_loses_nothing_and_holds_up_nobody);
    RUN_IF_NAMED(every_way_to_open_is_simulated);
}
