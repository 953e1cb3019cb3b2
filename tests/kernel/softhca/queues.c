// SPDX-License-Identifier: GPL-2.0 OR MIT
/* QPs, CQs and address handles. A send becomes a frame and completes at once, and a frame fills a posted receive. */

#include <linux/interrupt.h>
#include <linux/mm.h>
#include <rdma/ib_mad.h>
#include <rdma/rdma_user_rxe.h>

#include "softhca.h"

#define MAX_RECEIVE_PARTS 2
#define PKEY_FULL 0x8000
/* A work request with this bit in its Q_Key uses that of its QP. */
#define QKEY_OF_QP 0x80000000

struct soft_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attributes;
	union ib_gid source;
};

struct soft_cq {
	struct ib_cq ib;
	struct list_head completions;
	bool is_armed;
	/* A handler must not run inside the call that caused its completion. */
	struct tasklet_struct notification;
};

/* A posted receive, and later any completion. */
struct work {
	struct list_head queued;
	struct ib_wc wc;
	int part_count;
	struct ib_sge parts[MAX_RECEIVE_PARTS];
};

struct attachment {
	struct list_head listed;
	union ib_gid mgid;
	u16 mlid;
};

struct soft_qp {
	struct ib_qp ib;
	struct list_head listed;
	struct list_head receives;
	struct list_head attachments;
	enum ib_qp_state state;
	u32 port, qkey;
	u16 pkey_index;
	bool signals_all;
};

#define soft(type, object) container_of(object, struct soft_##type, ib)

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *request, struct ib_udata *udata)
{
	struct soft_ah *ah = soft(ah, ib);

	ah->attributes = *request->ah_attr;
	if (ah->attributes.grh.sgid_attr)
		ah->source = ah->attributes.grh.sgid_attr->gid;
	/* The reference is the caller's. */
	ah->attributes.grh.sgid_attr = NULL;
	return 0;
}

static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attributes)
{
	*attributes = soft(ah, ib)->attributes;
	return 0;
}

static int destroy_ah(struct ib_ah *ib, u32 flags)
{
	return 0;
}

/*
 * A program's QP carries no data: it only lets rdma_cm connect and join. The provider insists on mapping each queue, so
 * each gets an empty page.
 */
static int describe_user_queues(struct ib_udata *udata)
{
	struct mminfo queues[] = { { .size = PAGE_SIZE }, { .size = PAGE_SIZE } };

	return udata ? ib_copy_to_udata(udata, queues, min(sizeof(queues), udata->outlen)) : 0;
}

static int map_user_queue(struct ib_ucontext *context, struct vm_area_struct *area)
{
	struct rxe_queue_buf *queue = (void *)get_zeroed_page(GFP_KERNEL);
	int error;

	if (!queue)
		return -ENOMEM;
	queue->log2_elem_size = order_base_2(sizeof(struct ib_uverbs_wc));
	error = vm_insert_page(area, area->vm_start, virt_to_page(queue));
	free_page((unsigned long)queue);
	return error;
}

static void notify(struct tasklet_struct *tasklet)
{
	struct soft_cq *cq = from_tasklet(cq, tasklet, notification);

	cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *request, struct ib_udata *udata)
{
	INIT_LIST_HEAD(&soft(cq, ib)->completions);
	tasklet_setup(&soft(cq, ib)->notification, notify);
	return describe_user_queues(udata);
}

/* The CQ is empty, since a QP takes its completions with it. */
static int destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	tasklet_kill(&soft(cq, ib)->notification);
	return 0;
}

static void complete_work(struct ib_cq *ib, struct work *work, enum ib_wc_status status)
{
	struct soft_cq *cq = soft(cq, ib);

	work->wc.status = status;
	list_move_tail(&work->queued, &cq->completions);
	if (cq->is_armed)
		tasklet_schedule(&cq->notification);
	cq->is_armed = false;
}

static int poll_cq(struct ib_cq *ib, int capacity, struct ib_wc *completions)
{
	struct hca *hca = hca_of(ib->device);
	struct work *work, *next;
	unsigned long flags;
	int count = 0;

	spin_lock_irqsave(&hca->lock, flags);
	list_for_each_entry_safe(work, next, &soft(cq, ib)->completions, queued) {
		if (count == capacity)
			break;
		completions[count++] = work->wc;
		list_del(&work->queued);
		kfree(work);
	}
	spin_unlock_irqrestore(&hca->lock, flags);
	return count;
}

static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags request)
{
	struct hca *hca = hca_of(ib->device);
	struct soft_cq *cq = soft(cq, ib);
	unsigned long flags;
	bool has_missed;

	spin_lock_irqsave(&hca->lock, flags);
	cq->is_armed = true;
	has_missed = (request & IB_CQ_REPORT_MISSED_EVENTS) && !list_empty(&cq->completions);
	spin_unlock_irqrestore(&hca->lock, flags);
	return has_missed;
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *request, struct ib_udata *udata)
{
	struct hca *hca = hca_of(ib->device);
	struct soft_qp *qp = soft(qp, ib);
	int error = describe_user_queues(udata);

	if (error)
		return error;
	INIT_LIST_HEAD(&qp->receives);
	INIT_LIST_HEAD(&qp->attachments);
	qp->port = request->port_num;
	qp->signals_all = request->sq_sig_type == IB_SIGNAL_ALL_WR;
	spin_lock_irq(&hca->lock);
	if (request->qp_type == IB_QPT_SMI || request->qp_type == IB_QPT_GSI)
		ib->qp_num = request->qp_type == IB_QPT_GSI;
	else
		ib->qp_num = ++hca->last_qp_number;
	list_add_tail(&qp->listed, &hca->qps);
	spin_unlock_irq(&hca->lock);
	return 0;
}

static void free_work_of(struct ib_qp *qp, struct list_head *list)
{
	struct work *work, *next;

	list_for_each_entry_safe(work, next, list, queued) {
		if (work->wc.qp == qp) {
			list_del(&work->queued);
			kfree(work);
		}
	}
}

static void reset_qp(struct ib_qp *ib)
{
	free_work_of(ib, &soft(qp, ib)->receives);
	free_work_of(ib, &soft(cq, ib->send_cq)->completions);
	free_work_of(ib, &soft(cq, ib->recv_cq)->completions);
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct hca *hca = hca_of(ib->device);
	struct attachment *attachment, *next;

	spin_lock_irq(&hca->lock);
	list_del(&soft(qp, ib)->listed);
	reset_qp(ib);
	spin_unlock_irq(&hca->lock);
	list_for_each_entry_safe(attachment, next, &soft(qp, ib)->attachments, listed)
		kfree(attachment);
	return 0;
}

static void flush_receives(struct soft_qp *qp)
{
	struct work *work, *next;

	list_for_each_entry_safe(work, next, &qp->receives, queued)
		complete_work(qp->ib.recv_cq, work, IB_WC_WR_FLUSH_ERR);
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attributes, int mask, struct ib_udata *udata)
{
	struct hca *hca = hca_of(ib->device);
	struct soft_qp *qp = soft(qp, ib);

	spin_lock_irq(&hca->lock);
	if (mask & IB_QP_PORT)
		qp->port = attributes->port_num;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attributes->pkey_index;
	if (mask & IB_QP_QKEY)
		qp->qkey = attributes->qkey;
	if (mask & IB_QP_STATE)
		qp->state = attributes->qp_state;
	if (qp->state == IB_QPS_ERR)
		flush_receives(qp);
	else if (qp->state == IB_QPS_RESET)
		reset_qp(ib);
	spin_unlock_irq(&hca->lock);
	return 0;
}

static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attributes, int mask, struct ib_qp_init_attr *request)
{
	attributes->qp_state = READ_ONCE(soft(qp, ib)->state);
	attributes->qkey = READ_ONCE(soft(qp, ib)->qkey);
	return 0;
}

static struct attachment *find_attachment(struct soft_qp *qp, const union ib_gid *mgid, u16 mlid)
{
	struct attachment *attachment;

	list_for_each_entry(attachment, &qp->attachments, listed)
		if (attachment->mlid == mlid && !memcmp(&attachment->mgid, mgid, sizeof(*mgid)))
			return attachment;
	return NULL;
}

static int attach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
	struct attachment *attachment = kmalloc(sizeof(*attachment), GFP_KERNEL);
	struct hca *hca = hca_of(ib->device);

	if (!attachment)
		return -ENOMEM;
	attachment->mgid = *mgid;
	attachment->mlid = mlid;
	spin_lock_irq(&hca->lock);
	list_add(&attachment->listed, &soft(qp, ib)->attachments);
	spin_unlock_irq(&hca->lock);
	return 0;
}

static int detach_mcast(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
	struct hca *hca = hca_of(ib->device);
	struct attachment *attachment;

	spin_lock_irq(&hca->lock);
	attachment = find_attachment(soft(qp, ib), mgid, mlid);
	if (attachment)
		list_del(&attachment->listed);
	spin_unlock_irq(&hca->lock);
	kfree(attachment);
	return attachment ? 0 : -EINVAL;
}

static struct work *new_work(struct ib_qp *qp, u64 id, enum ib_wc_opcode opcode)
{
	struct work *work = kzalloc(sizeof(*work), GFP_ATOMIC);

	if (work) {
		INIT_LIST_HEAD(&work->queued);
		work->wc.qp = qp;
		work->wc.wr_id = id;
		work->wc.opcode = opcode;
	}
	return work;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *request, const struct ib_recv_wr **refused)
{
	struct hca *hca = hca_of(ib->device);
	struct soft_qp *qp = soft(qp, ib);
	unsigned long flags;

	spin_lock_irqsave(&hca->lock, flags);
	for (; request && request->num_sge <= MAX_RECEIVE_PARTS; request = request->next) {
		struct work *work = new_work(ib, request->wr_id, IB_WC_RECV);

		if (!work)
			break;
		work->part_count = request->num_sge;
		memcpy(work->parts, request->sg_list, request->num_sge * sizeof(struct ib_sge));
		list_add_tail(&work->queued, &qp->receives);
	}
	if (qp->state == IB_QPS_ERR)
		flush_receives(qp);
	spin_unlock_irqrestore(&hca->lock, flags);
	*refused = request;
	return request ? -ENOMEM : 0;
}

static u16 path_mask(const struct port_view *view)
{
	return BIT(view->info.mkeyprot_resv_lmc & 7) - 1;
}

static void write_header(struct frame_header *header, const struct soft_qp *qp, const struct ib_ud_wr *request)
{
	const struct port_view *view = &hca_of(qp->ib.device)->ports[qp->port - 1];
	const struct soft_ah *ah = soft(ah, request->ah);
	const struct ib_global_route *route = &ah->attributes.grh;
	u16 pkey_index = qp->ib.qp_type == IB_QPT_GSI ? request->pkey_index : qp->pkey_index;

	header->sl = ah->attributes.sl;
	header->dlid = cpu_to_be16(rdma_ah_get_dlid(&ah->attributes));
	header->slid = view->info.lid | cpu_to_be16(rdma_ah_get_path_bits(&ah->attributes) & path_mask(view));
	if (header->dlid == IB_LID_PERMISSIVE)
		header->slid = IB_LID_PERMISSIVE;
	header->pkey = pkey_index < PKEY_SLOTS ? view->pkeys[pkey_index] : 0;
	header->source_qp = cpu_to_be32(qp->ib.qp_num);
	header->destination_qp = cpu_to_be32(request->remote_qpn);
	header->qkey = cpu_to_be32(request->remote_qkey & QKEY_OF_QP ? qp->qkey : request->remote_qkey);
	header->has_grh = !!(ah->attributes.ah_flags & IB_AH_GRH);
	header->grh.version_tclass_flow = cpu_to_be32(route->traffic_class << 20 | route->flow_label);
	header->grh.sgid = ah->source;
	header->grh.dgid = route->dgid;
}

static enum ib_wc_status transmit(struct soft_qp *qp, const struct ib_send_wr *request)
{
	struct frame *frame;
	size_t size = 0;
	int part;

	if (qp->state != IB_QPS_RTS)
		return IB_WC_WR_FLUSH_ERR;
	for (part = 0; part < request->num_sge; part++)
		size += request->sg_list[part].length;
	if (qp->ib.qp_type == IB_QPT_RC || request->opcode != IB_WR_SEND || size > MAX_PAYLOAD)
		return IB_WC_LOC_QP_OP_ERR;
	frame = new_frame(FRAME_DATAGRAM, qp->port, size);
	if (!frame)
		return IB_WC_GENERAL_ERR;
	write_header(&frame->header, qp, ud_wr(request));
	for (size = 0, part = 0; part < request->num_sge; size += request->sg_list[part++].length)
		memcpy(frame->payload + size, (void *)request->sg_list[part].addr, request->sg_list[part].length);
	queue_frame_locked(hca_of(qp->ib.device), frame);
	return IB_WC_SUCCESS;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *request, const struct ib_send_wr **refused)
{
	struct hca *hca = hca_of(ib->device);
	struct soft_qp *qp = soft(qp, ib);
	unsigned long flags;

	spin_lock_irqsave(&hca->lock, flags);
	for (; request; request = request->next) {
		struct work *work = new_work(ib, request->wr_id, IB_WC_SEND);
		enum ib_wc_status status;

		if (!work)
			break;
		status = transmit(qp, request);
		if (status != IB_WC_SUCCESS || qp->signals_all || (request->send_flags & IB_SEND_SIGNALED))
			complete_work(ib->send_cq, work, status);
		else
			kfree(work);
	}
	spin_unlock_irqrestore(&hca->lock, flags);
	*refused = request;
	return request ? -ENOMEM : 0;
}

/* The simulator has checked the P_Key against the port's table. A UD QP takes only that of its own slot. */
static bool is_addressed(struct soft_qp *qp, const struct port_view *view, const struct frame_header *header)
{
	u16 own = be16_to_cpu(view->pkeys[qp->pkey_index % PKEY_SLOTS]), sent = be16_to_cpu(header->pkey);
	u32 number = be32_to_cpu(header->destination_qp);

	if (qp->port != header->port || (qp->state != IB_QPS_RTR && qp->state != IB_QPS_RTS))
		return false;
	if (number == IB_MULTICAST_QPN ? !find_attachment(qp, &header->grh.dgid, be16_to_cpu(header->dlid)) :
					 number != qp->ib.qp_num)
		return false;
	if (qp->ib.qp_type != IB_QPT_UD)
		return qp->ib.qp_type != IB_QPT_RC;
	return qp->qkey == be32_to_cpu(header->qkey) && ((own ^ sent) & ~PKEY_FULL) == 0 && ((own | sent) & PKEY_FULL);
}

/* Appends to the receive's buffers. Returns whether the bytes fit. */
static bool scatter(struct work *work, const void *bytes, size_t size)
{
	struct ib_sge *part;

	for (part = work->parts; part < work->parts + work->part_count; part++) {
		size_t fitting = min_t(size_t, size, part->length);

		memcpy((void *)part->addr, bytes, fitting);
		part->addr += fitting;
		part->length -= fitting;
		work->wc.byte_len += fitting;
		bytes += fitting;
		size -= fitting;
	}
	return size == 0;
}

/* A QP without a posted receive drops the datagram. */
void receive_datagram(struct hca *hca, const struct frame *frame)
{
	const struct frame_header *header = &frame->header;
	const struct port_view *view = &hca->ports[header->port - 1];
	struct soft_qp *qp;

	/* The notifications run as soon as the lock is free. */
	local_bh_disable();
	spin_lock_irq(&hca->lock);
	list_for_each_entry(qp, &hca->qps, listed) {
		struct work *work = list_first_entry_or_null(&qp->receives, struct work, queued);
		bool fits;

		if (!work || !is_addressed(qp, view, header))
			continue;
		/* The room for a GRH counts, whether or not there is one. */
		fits = scatter(work, &header->grh, sizeof(header->grh)) &&
		       scatter(work, frame->payload, frame->payload_size);
		work->wc.wc_flags = header->has_grh ? IB_WC_GRH : 0;
		work->wc.src_qp = be32_to_cpu(header->source_qp);
		work->wc.slid = be16_to_cpu(header->slid);
		work->wc.sl = header->sl;
		work->wc.pkey_index = be16_to_cpu(header->pkey_index);
		work->wc.dlid_path_bits = be16_to_cpu(header->dlid) & path_mask(view);
		work->wc.port_num = header->port;
		complete_work(qp->ib.recv_cq, work, fits ? IB_WC_SUCCESS : IB_WC_LOC_LEN_ERR);
	}
	spin_unlock_irq(&hca->lock);
	local_bh_enable();
}

const struct ib_device_ops queue_ops = {
	.create_ah = create_ah,
	.create_user_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
	.post_send = post_send,
	.post_recv = post_recv,
	.mmap = map_user_queue,

	INIT_RDMA_OBJ_SIZE(ib_ah, soft_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, soft_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, soft_qp, ib),
};
