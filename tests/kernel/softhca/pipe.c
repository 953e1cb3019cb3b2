// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each HCA's device file, /dev/softhca-NAME, and its attributes in /sys/class/misc. */

#include <linux/module.h>
#include <linux/poll.h>

#include "softhca.h"

#define MAX_HCAS 16
/* A simulator that falls this far behind has hung. */
#define MAX_OUTGOING 65536
/* The simulator answers a request at once, unless it has ended. */
#define ANSWER_TIMEOUT (20 * HZ)

static char *names[MAX_HCAS];
static int hca_count;
module_param_array(names, charp, &hca_count, 0);
MODULE_PARM_DESC(names, "The names of the HCAs");

static struct hca hcas[MAX_HCAS];

struct frame *new_frame(enum frame_kind kind, u32 port, size_t payload_size)
{
	struct frame *frame = kzalloc(struct_size(frame, payload, payload_size), GFP_ATOMIC);

	if (frame) {
		frame->header.kind = kind;
		frame->header.port = port;
		frame->payload_size = payload_size;
	}
	return frame;
}

void queue_frame_locked(struct hca *hca, struct frame *frame)
{
	if (WARN_ON_ONCE(hca->outgoing_count == MAX_OUTGOING)) {
		kfree(frame);
		return;
	}
	list_add_tail(&frame->queued, &hca->outgoing);
	hca->outgoing_count++;
	wake_up(&hca->readable);
}

/* The simulator reports the ports that a request has changed before it answers. Returns NULL after a failure. */
struct frame *ask_simulator(struct hca *hca, enum frame_kind kind, u32 port, const void *payload, size_t size)
{
	struct frame *frame = new_frame(kind, port, size);

	if (!frame)
		return NULL;
	memcpy(frame->payload, payload, size);
	mutex_lock(&hca->asking);
	spin_lock_irq(&hca->lock);
	queue_frame_locked(hca, frame);
	spin_unlock_irq(&hca->lock);
	WARN_ON_ONCE(!wait_for_completion_timeout(&hca->answered, ANSWER_TIMEOUT));
	frame = xchg(&hca->answer, NULL);
	mutex_unlock(&hca->asking);
	return frame;
}

/* The misc layer hands its own structure to both the file and the attributes. */
static struct hca *hca_at(struct miscdevice *file)
{
	return container_of(file, struct hca, file);
}

/* Never blocks. */
static ssize_t read_frame(struct file *file, char __user *buffer, size_t capacity, loff_t *offset)
{
	struct hca *hca = hca_at(file->private_data);
	struct frame *frame;
	ssize_t size;

	spin_lock_irq(&hca->lock);
	frame = list_first_entry_or_null(&hca->outgoing, struct frame, queued);
	if (frame) {
		list_del(&frame->queued);
		hca->outgoing_count--;
	}
	spin_unlock_irq(&hca->lock);
	if (!frame)
		return -EAGAIN;

	size = sizeof(frame->header) + frame->payload_size;
	if (size > capacity || copy_to_user(buffer, &frame->header, sizeof(frame->header)) ||
	    copy_to_user(buffer + sizeof(frame->header), frame->payload, frame->payload_size))
		size = -EFAULT;
	kfree(frame);
	return size;
}

static ssize_t write_frame(struct file *file, const char __user *buffer, size_t size, loff_t *offset)
{
	struct hca *hca = hca_at(file->private_data);
	size_t payload_size = size - sizeof(struct frame_header);
	ssize_t outcome = size;
	struct frame *frame;
	bool has_port;

	if (payload_size > MAX_PAYLOAD)
		return -EINVAL;
	frame = new_frame(0, 0, payload_size);
	if (!frame)
		return -ENOMEM;
	if (copy_from_user(&frame->header, buffer, sizeof(frame->header)) ||
	    copy_from_user(frame->payload, buffer + sizeof(frame->header), payload_size)) {
		kfree(frame);
		return -EFAULT;
	}

	has_port = frame->header.port >= 1 && frame->header.port <= MAX_PORTS;
	if (frame->header.kind == FRAME_DATAGRAM && has_port) {
		receive_datagram(hca, frame);
	} else if (frame->header.kind == FRAME_PORT && has_port && payload_size == sizeof(struct port_view)) {
		update_port(hca, frame->header.port, (const struct port_view *)frame->payload);
	} else if (frame->header.kind == FRAME_LOCAL_MAD) {
		frame = xchg(&hca->answer, frame);
		complete(&hca->answered);
	} else {
		outcome = -EINVAL;
	}
	kfree(frame);
	return outcome;
}

static __poll_t poll_frames(struct file *file, poll_table *table)
{
	struct hca *hca = hca_at(file->private_data);

	poll_wait(file, &hca->readable, table);
	return EPOLLOUT | (READ_ONCE(hca->outgoing_count) ? EPOLLIN : 0);
}

static const struct file_operations pipe_operations = {
	.owner = THIS_MODULE,
	.read = read_frame,
	.write = write_frame,
	.poll = poll_frames,
};

/* Writing 1 or 0 does what loading or unloading a real HCA's driver does, and returns when that is done. */
static ssize_t loaded_store(struct device *device, struct device_attribute *attribute, const char *text, size_t size)
{
	struct hca *hca = hca_at(dev_get_drvdata(device));
	bool is_wanted;
	int error = kstrtobool(text, &is_wanted);

	if (error)
		return error;
	mutex_lock(&hca->loading);
	if (is_wanted == !!hca->device)
		error = -EALREADY;
	else if (is_wanted)
		error = load_device(hca);
	else
		unload_device(hca);
	mutex_unlock(&hca->loading);
	return error ?: size;
}
static DEVICE_ATTR_WO(loaded);

/* From the next load on, the ports have IsSMDisabled and no QP0, as those of a virtual function do. */
static ssize_t sm_disabled_store(struct device *device, struct device_attribute *attribute, const char *text,
				 size_t size)
{
	return kstrtobool(text, &hca_at(dev_get_drvdata(device))->is_sm_disabled) ?: size;
}
static DEVICE_ATTR_WO(sm_disabled);

static struct attribute *hca_attrs[] = { &dev_attr_loaded.attr, &dev_attr_sm_disabled.attr, NULL };
ATTRIBUTE_GROUPS(hca);

/* The module has no exit, since it lasts as long as the guest. */
static int __init start(void)
{
	int index;

	for (index = 0; index < hca_count; index++) {
		struct hca *hca = &hcas[index];

		hca->name = names[index];
		spin_lock_init(&hca->lock);
		INIT_LIST_HEAD(&hca->outgoing);
		INIT_LIST_HEAD(&hca->qps);
		init_waitqueue_head(&hca->readable);
		mutex_init(&hca->loading);
		mutex_init(&hca->asking);
		init_completion(&hca->answered);
		hca->last_qp_number = 1;
		hca->file.minor = MISC_DYNAMIC_MINOR;
		hca->file.name = kasprintf(GFP_KERNEL, "softhca-%s", hca->name);
		hca->file.fops = &pipe_operations;
		hca->file.groups = hca_groups;
		WARN_ON(!hca->file.name || misc_register(&hca->file));
	}
	return 0;
}
module_init(start);

MODULE_DESCRIPTION("A software HCA for the tests of weftsm");
MODULE_LICENSE("Dual MIT/GPL");
