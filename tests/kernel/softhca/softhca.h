/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A software HCA for the tests: a pipe between ib_core and the simulator, which acts as the firmware and the fabric.
 * It carries only unreliable datagrams, and only for the kernel's own QPs. Load it only in a test's guest.
 *
 * pipe.c    the device file, and the attributes that load and unload an HCA
 * device.c  the registration with ib_core, and the state of the ports
 * queues.c  QPs, CQs and address handles
 */

#include <linux/miscdevice.h>

#include "frames.h"

#define MAX_PORTS 2

/* A frame, with the links that queue it. */
struct frame {
	struct list_head queued;
	size_t payload_size;
	struct frame_header header;
	u8 payload[];
};

/* One HCA. It outlasts the ib_device that each load makes. */
struct hca {
	const char *name;
	struct miscdevice file;

	/* Guards the ports, the outgoing frames and all queues. */
	spinlock_t lock;
	struct port_view ports[MAX_PORTS];
	struct list_head outgoing;
	unsigned int outgoing_count;
	wait_queue_head_t readable;
	struct list_head qps;
	u32 last_qp_number;
	/* Set while events may be raised. */
	struct ib_device *device;

	struct mutex loading;
	bool is_sm_disabled;

	/* Allows one request to the simulator at a time. */
	struct mutex asking;
	struct completion answered;
	struct frame *answer;
};

struct soft_device {
	struct ib_device ib;
	struct hca *hca;
};

static inline struct hca *hca_of(struct ib_device *device)
{
	return container_of(device, struct soft_device, ib)->hca;
}

/* pipe.c */
struct frame *new_frame(enum frame_kind kind, u32 port, size_t payload_size);
void queue_frame_locked(struct hca *hca, struct frame *frame);
struct frame *ask_simulator(struct hca *hca, enum frame_kind kind, u32 port, const void *payload, size_t size);

/* device.c */
int load_device(struct hca *hca);
void unload_device(struct hca *hca);
void update_port(struct hca *hca, u32 port, const struct port_view *view);

/* queues.c */
extern const struct ib_device_ops queue_ops;
void receive_datagram(struct hca *hca, const struct frame *frame);
