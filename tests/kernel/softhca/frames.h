/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The frames on the device file. crates/sim/src/raw_frames.rs is the simulator's side. */

#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#define MAX_PAYLOAD 4096
#define PKEY_SLOTS 128
#define GUID_SLOTS 32

enum frame_kind {
	/* Both ways. */
	FRAME_DATAGRAM = 1,
	/* A request to the port's own agents, and back the answer to any request: a MAD, or nothing. */
	FRAME_LOCAL_MAD,
	/* From the simulator, with a struct port_view. */
	FRAME_PORT,
	/* The rest are requests to the simulator. */
	FRAME_LOADED,
	FRAME_UNLOADED,
	/* The bits to set and the bits to clear, as two __be32. */
	FRAME_CAPABILITIES,
	FRAME_DESCRIPTION,
};

/* Only a datagram uses the fields after the port. */
struct frame_header {
	u8 kind, port, sl, has_grh;
	__be16 slid, dlid, pkey, pkey_index;
	__be32 source_qp, destination_qp, qkey;
	struct ib_grh grh;
};
static_assert(sizeof(struct frame_header) == 64);

struct port_view {
	union {
		struct ib_port_info info;
		u8 info_bytes[IB_SMP_DATA_SIZE];
	};
	char description[IB_DEVICE_NODE_DESC_MAX];
	__be64 node_guid;
	/* One bit for each enum ib_event_type to raise. */
	__be32 events;
	u8 port_count, pkey_count, guid_count, reserved;
	__be64 guids[GUID_SLOTS];
	__be16 pkeys[PKEY_SLOTS];
};
