/* What the tests of virtual ports share. The master runs on h0. */
#pragma once

#include <string.h>

#include "console_test.h"
#include "ib/nvidia.h"
#include "ib/sa.h"

#define ON "counter_interval: 0\nvirtual_ports: on\n"
/* A guest's GUID is its tenant's plus a number. */
#define RED 0x0200000000001000ULL
#define BLUE 0x0200000000002000ULL
#define TENANTS                                                                                            \
	"partitions:\n"                                                                                    \
	"- {name: Default, members: {all: limited}}\n"                                                     \
	"- {name: red, pkey: 0x10, ipoib: true, members: {0x0200000000001000-0x0200000000001fff: full}}\n" \
	"- {name: blue, pkey: 0x20, members: {0x0200000000002000-0x0200000000002fff: full}}\n"
enum { RED_KEY = 0x8010, BLUE_KEY = 0x8020 };

/* Makes `sim`, with adapters that can have virtual ports. */
void build_fabric(const char *shape, struct sim_vport_reading reading);
void start_master(const char *yaml);
struct sim_vport *start_guest(unsigned host, unsigned index, uint64_t guid);
/* The key that the switch port facing a host holds for a partition, or 0. */
unsigned guard_key(unsigned host, unsigned pkey);
void add_vport_sa_tests(TCase *tests);

#define assert_said(type, words) assert_has(sim_last_event(master, type), words)
