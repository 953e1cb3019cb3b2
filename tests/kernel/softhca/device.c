// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The HCA as ib_core sees it: its registration, its ports, and the MADs to its own agents. */

#include <linux/module.h>
#include <rdma/ib_mad.h>

#include "softhca.h"

struct soft_pd {
	struct ib_pd ib;
};

struct soft_ucontext {
	struct ib_ucontext ib;
};

void update_port(struct hca *hca, u32 port, const struct port_view *view)
{
	unsigned long events = be32_to_cpu(view->events);
	struct ib_event event = { .element.port_num = port };
	unsigned int type;

	spin_lock_irq(&hca->lock);
	hca->ports[port - 1] = *view;
	event.device = hca->device;
	for_each_set_bit(type, &events, 32) {
		event.event = type;
		if (event.device)
			ib_dispatch_event(&event);
	}
	spin_unlock_irq(&hca->lock);
}

static int query_device(struct ib_device *device, struct ib_device_attr *attributes, struct ib_udata *udata)
{
	*attributes = (struct ib_device_attr){
		.sys_image_guid = device->node_guid,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_qp = 1024,
		.max_qp_wr = 16384,
		.max_send_sge = 32,
		.max_recv_sge = 2,
		.max_cq = 1024,
		.max_cqe = 65536,
		.max_pd = 1024,
		.max_ah = 65536,
		.max_qp_rd_atom = 1,
		.max_qp_init_rd_atom = 1,
		.max_pkeys = hca_of(device)->ports[0].pkey_count,
	};
	return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *attributes)
{
	struct hca *hca = hca_of(device);
	const struct port_view *view = &hca->ports[port - 1];
	const struct ib_port_info *info = &view->info;
	unsigned long flags;

	spin_lock_irqsave(&hca->lock, flags);
	attributes->state = info->linkspeed_portstate & 0xf;
	attributes->phys_state = info->portphysstate_linkdown >> 4;
	attributes->lid = be16_to_cpu(info->lid);
	attributes->lmc = info->mkeyprot_resv_lmc & 7;
	attributes->sm_lid = be16_to_cpu(info->sm_lid);
	attributes->sm_sl = info->neighbormtu_mastersmsl & 0xf;
	attributes->port_cap_flags = be32_to_cpu(info->cap_mask);
	attributes->max_mtu = info->inittypereply_mtucap & 0xf;
	attributes->active_mtu = info->neighbormtu_mastersmsl >> 4;
	attributes->active_width = info->link_width_active;
	attributes->active_speed = info->linkspeedactive_enabled >> 4;
	attributes->max_vl_num = info->vlcap_inittype >> 4;
	attributes->subnet_timeout = info->clientrereg_resv_subnetto & 0x1f;
	attributes->gid_tbl_len = view->guid_count;
	attributes->pkey_tbl_len = view->pkey_count;
	spin_unlock_irqrestore(&hca->lock, flags);
	/* A port that has never had a link reports no rate, which sysfs would refuse to show. */
	attributes->active_width = attributes->active_width ?: IB_WIDTH_1X;
	attributes->max_msg_sz = MAX_PAYLOAD;
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *immutable)
{
	struct hca *hca = hca_of(device);

	immutable->pkey_tbl_len = hca->ports[port - 1].pkey_count;
	immutable->gid_tbl_len = hca->ports[port - 1].guid_count;
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB & ~(hca->is_sm_disabled ? RDMA_CORE_CAP_IB_SMI : 0);
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_gid(struct ib_device *device, u32 port, int index, union ib_gid *gid)
{
	const struct port_view *view = &hca_of(device)->ports[port - 1];

	gid->global.interface_id = READ_ONCE(view->guids[index]);
	gid->global.subnet_prefix = READ_ONCE(view->info.gid_prefix);
	return 0;
}

static int query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	if (index >= PKEY_SLOTS)
		return -EINVAL;
	*pkey = be16_to_cpu(READ_ONCE(hca_of(device)->ports[port - 1].pkeys[index]));
	return 0;
}

static int tell_simulator(struct hca *hca, enum frame_kind kind, u32 port, const void *payload, size_t size)
{
	struct frame *answer = ask_simulator(hca, kind, port, payload, size);
	int error = answer ? 0 : -EIO;

	kfree(answer);
	return error;
}

static int change_capabilities(struct hca *hca, u32 port, u32 set, u32 clear)
{
	__be32 masks[] = { cpu_to_be32(set), cpu_to_be32(clear) };

	return tell_simulator(hca, FRAME_CAPABILITIES, port, masks, sizeof(masks));
}

static int modify_port(struct ib_device *device, u32 port, int mask, struct ib_port_modify *change)
{
	return change_capabilities(hca_of(device), port, change->set_port_cap_mask, change->clr_port_cap_mask);
}

static int modify_device(struct ib_device *device, int mask, struct ib_device_modify *change)
{
	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;
	memcpy(device->node_desc, change->node_desc, IB_DEVICE_NODE_DESC_MAX);
	return tell_simulator(hca_of(device), FRAME_DESCRIPTION, 0, change->node_desc, IB_DEVICE_NODE_DESC_MAX);
}

/* The simulator answers such requests from the fabric by itself, so those that get here are the host's own. */
static bool is_for_agent(const struct ib_mad_hdr *header)
{
	bool is_smp = header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ||
		      header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED;

	if (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET)
		return false;
	return is_smp ? header->attr_id != IB_SMP_ATTR_SM_INFO : header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
}

static int process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *request, struct ib_mad *response, size_t *size, u16 *pkey_index)
{
	struct frame *answer;
	int outcome = IB_MAD_RESULT_FAILURE;

	if (!is_for_agent(&request->mad_hdr))
		return IB_MAD_RESULT_SUCCESS;
	answer = ask_simulator(hca_of(device), FRAME_LOCAL_MAD, port, request, sizeof(*request));
	if (answer && answer->payload_size == sizeof(*response)) {
		memcpy(response, answer->payload, sizeof(*response));
		outcome = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
	}
	kfree(answer);
	return outcome;
}

/* The HCA protects no memory, so a PD and a user's context have no state, and no memory region is ever needed. */
static int alloc_or_free_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static int alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	return 0;
}

static void end_ucontext(struct ib_ucontext *context)
{
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address, int access,
				 struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	return -EOPNOTSUPP;
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	/* libibverbs opens a device only through a provider. That of Soft-RoCE asks the least of its driver. */
	.driver_id = RDMA_DRIVER_RXE,
	.uverbs_abi_ver = 2,

	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.modify_port = modify_port,
	.modify_device = modify_device,
	.process_mad = process_mad,
	.alloc_pd = alloc_or_free_pd,
	.dealloc_pd = alloc_or_free_pd,
	.alloc_ucontext = alloc_ucontext,
	.dealloc_ucontext = end_ucontext,
	/* As with mlx5, the device can go while a program has it open. */
	.disassociate_ucontext = end_ucontext,
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,

	INIT_RDMA_OBJ_SIZE(ib_pd, soft_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, soft_ucontext, ib),
};

static void set_device(struct hca *hca, struct ib_device *device)
{
	spin_lock_irq(&hca->lock);
	hca->device = device;
	spin_unlock_irq(&hca->lock);
}

/* The links come up only after the registration, so that no event is missed. */
int load_device(struct hca *hca)
{
	const struct port_view *view = &hca->ports[0];
	u32 sm_disabled = hca->is_sm_disabled ? IB_PORT_SM_DISABLED : 0;
	struct soft_device *device;
	int error;
	u32 port;

	if (view->port_count == 0 || view->port_count > MAX_PORTS)
		return -ENODEV;
	device = ib_alloc_device(soft_device, ib);
	if (!device)
		return -ENOMEM;
	device->hca = hca;
	device->ib.node_type = RDMA_NODE_IB_CA;
	device->ib.node_guid = view->node_guid;
	device->ib.phys_port_cnt = view->port_count;
	device->ib.num_comp_vectors = 1;
	device->ib.dev.parent = hca->file.this_device;
	memcpy(device->ib.node_desc, view->description, IB_DEVICE_NODE_DESC_MAX);
	ib_set_device_ops(&device->ib, &device_ops);
	ib_set_device_ops(&device->ib, &queue_ops);
	rdma_for_each_port(&device->ib, port)
		change_capabilities(hca, port, sm_disabled, sm_disabled ^ IB_PORT_SM_DISABLED);

	/* Without a DMA device, the addresses in work requests are kernel pointers. */
	error = ib_register_device(&device->ib, hca->name, NULL);
	if (error) {
		ib_dealloc_device(&device->ib);
		return error;
	}
	set_device(hca, &device->ib);
	return tell_simulator(hca, FRAME_LOADED, 0, NULL, 0);
}

/* The links stay up until the kernel's clients have left their groups. */
void unload_device(struct hca *hca)
{
	struct ib_device *device = hca->device;

	set_device(hca, NULL);
	ib_unregister_device(device);
	ib_dealloc_device(device);
	tell_simulator(hca, FRAME_UNLOADED, 0, NULL, 0);
}
