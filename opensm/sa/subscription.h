/* A subscription, as subscription.c keeps it and report.c serves it. */
#pragma once

#include "sa/private.h"

enum { SUBSCRIPTIONS_PER_PORT = 64 };

/* The key: the subscriber's port GUID, then its InformInfo with the QPN that it wrote from. */
enum { SUBSCRIBER_GUID = WIRE_BYTES(0, 8), SUBSCRIPTION_INFO = 8 };
enum { SUBSCRIPTION_KEY_SIZE = SUBSCRIPTION_INFO + INFORM_INFO_SIZE };

/* How to reach the subscriber. Its LID, and our index for the P_Key, are looked up each time. */
enum {
	ADDRESS_PKEY = WIRE_BYTES(0, 2),
	ADDRESS_SL = WIRE_BITS(2, 0, 4),
	ADDRESS_FLOW_LABEL = WIRE_BITS(2, 4, 20),
	ADDRESS_TRAFFIC_CLASS = WIRE_BYTES(5, 1),
	ADDRESS_TRUSTED = WIRE_BITS(6, 0, 1),
	ADDRESS_HAS_GRH = WIRE_BITS(6, 1, 1),
	ADDRESS_RESPONSE_TIME = WIRE_BITS(6, 3, 5),
	ADDRESS_HOP_LIMIT = WIRE_BYTES(7, 1),
	ADDRESS_GID = 8,
	ADDRESS_SIZE = ADDRESS_GID + GID_SIZE,
};

struct subscription {
	uint8_t key[SUBSCRIPTION_KEY_SIZE];
	uint8_t address[ADDRESS_SIZE];
	struct report_reader *reader; /* report.c */
};

static inline bool trap_is_sensitive(unsigned number)
{
	return number >= TRAP_BAD_M_KEY && number <= TRAP_BAD_PKEY_AT_SWITCH;
}

/* Starts and ends the Reports for a subscription. */
struct report_reader *report_reader_new(struct reports *reports, struct subscription *subscription);
void report_reader_free(struct report_reader *reader);
