/* Sends each file as an SA request, and writes the reply to FILE.reply. saquery can only read. */
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>

enum { SA_CLASS = 3, SA_VERSION = 2, RMPP_VERSION = 1, GSI_Q_KEY = 0x80010000, ROOM = 1 << 16, TIMEOUT_MS = 5000 };

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

int main(int count, char **paths) {
    umad_port_t port;
    REQUIRE(umad_get_port(NULL, 0, &port) == 0);
    int descriptor = umad_open_port(port.ca_name, port.portnum);
    int agent = umad_register(descriptor, SA_CLASS, SA_VERSION, RMPP_VERSION, NULL);
    REQUIRE(agent >= 0);
    for (int index = 1; index < count; index++) {
        void *record = calloc(1, umad_size() + ROOM);
        FILE *request = fopen(paths[index], "rb");
        REQUIRE(request);
        int length = fread(umad_get_mad(record), 1, ROOM, request);
        umad_set_addr(record, port.sm_lid, 1, 0, GSI_Q_KEY);
        REQUIRE(umad_send(descriptor, agent, record, length, TIMEOUT_MS, 3) == 0);
        length = ROOM;
        REQUIRE(umad_recv(descriptor, record, &length, -1) == agent && umad_status(record) == 0);

        char name[4096];
        snprintf(name, sizeof name, "%s.reply", paths[index]);
        FILE *reply = fopen(name, "wb");
        REQUIRE(reply && fwrite(umad_get_mad(record), length, 1, reply) == 1 && fclose(reply) == 0);
    }
}
