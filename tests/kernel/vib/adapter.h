/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* An adapter as the kernel sees it: datagram queue pairs, for kernel clients only. */
#pragma once

#include "vib.h"

#define MAX_SGE 4
#define MAX_GROUPS 256
#define GRH_BYTES 40
#define MULTICAST_QPN 0xffffff

struct adapter {
	struct ib_device ib;
	struct vnode *node;
};

struct pd {
	struct ib_pd ib;
};

struct ah {
	struct ib_ah ib;
	u16 dlid;
	u8 sl, path_bits;
	bool has_grh;
	struct ib_grh grh;
};

struct cq {
	struct ib_cq ib;
	struct ib_wc *ring;
	uint first, count;
	bool armed;
};

struct buffer {
	u64 id, address;
	u32 size;
};

struct qp {
	struct ib_qp ib;
	struct list_head link;
	enum ib_qp_state state;
	bool signal_all, no_echo;
	u16 pkey_index;
	u32 qkey;
	struct buffer *ring;
	uint first, count, capacity, group_count;
	union ib_gid groups[MAX_GROUPS];
};

#define ours(type, pointer) container_of(pointer, struct type, ib)
#define node_of(device) (ours(adapter, device)->node)

/* queues.c. The first four are called with the lock held; the rest are verbs, which take it. */
void complete_on(struct ib_cq *ib, const struct ib_wc *wc);
struct buffer take_buffer(struct qp *qp);
void flush_buffers(struct qp *qp);
int find_group(const struct qp *qp, const union ib_gid *mgid);
int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
	      struct uverbs_attr_bundle *bundle);
int destroy_cq(struct ib_cq *ib, struct ib_udata *user);
int poll_cq(struct ib_cq *ib, int room, struct ib_wc *out);
int arm_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags);
int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *user);
int destroy_qp(struct ib_qp *ib, struct ib_udata *user);
int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *user);
int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init);
int attach_group(struct ib_qp *ib, union ib_gid *mgid, u16 mlid);
int detach_group(struct ib_qp *ib, union ib_gid *mgid, u16 mlid);

/* datagram.c */
int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad);
int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad);
