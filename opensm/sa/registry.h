/*
 * A registry holds one kind of thing that clients register with the SA, in memory and in the
 * ledger. An item starts with its key in the ledger, and the key with the GUID of an endpoint.
 */
#pragma once

#include "mcast/restore.h"
#include "sa/index.h"

struct sa;

struct registry_type {
	enum ledger_kind kind;
	const char *plural; /* for messages */
	size_t key_size;
	restore_fn *load; /* given the SA; it calls registry_add() */
	void (*release)(struct sa *sa, void *item);
	/* Whether an endpoint that it depends on is not in service. */
	bool (*is_orphan)(const struct sa *sa, const void *item);
};

struct registry {
	struct sa *sa;
	const struct registry_type *type;
	unsigned *count; /* kept up to date, for the console */
	GTree *index;
};

struct registry registry_new(struct sa *sa, const struct registry_type *type, unsigned *count);
void registry_free(struct registry *registry);
/* Replaces what is in memory by what is in the ledger, or by nothing unless we are serving. */
void registry_load(struct registry *registry);

/* Writes the ledger's record of an item that ends when `owner` leaves. */
void registry_store(struct registry *registry, const struct endpoint *owner, const uint8_t *key,
		    const uint8_t *value, size_t value_size);
/* Takes an item into memory, in place of one with the same key. */
void registry_add(struct registry *registry, void *item);

/* These remove items from both memory and the ledger. `range` may be of any index of them. */
void registry_drop(struct registry *registry, void *item);
void registry_drop_range(struct registry *registry, struct index_range range);
void registry_drop_orphans(struct registry *registry);
