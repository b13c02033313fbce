/*
 * Version 1 of the protocol between managers is released: these are the bytes that ibsmd 0.1.0
 * sends. If a test here fails, mend the code and not the bytes.
 */
#include "cluster.h"
#include "ha/internal.h"

#define DIFFERENT_POLICY "partitions: [{name: tenant, pkey: 0x11, members: {all: full}}]"

/* Two managers on one switch, and what they have said to each other. */
struct talk {
	struct sim *sim;
	struct sim_manager *master, *standby;
	GString *heard;
};

/* Trailing zeros are left out. */
static void end_line(GString *lines)
{
	while (g_str_has_suffix(lines->str, "0"))
		g_string_truncate(lines, lines->len - 1);
	g_string_append_c(lines, '\n');
}

/* A piece is noted whole, and an SMInfo as its method, modifier and data. Counters are zeroed. */
static bool overhear(void *heard, struct sim_port *from, struct sim_port *to, const uint8_t *sent)
{
	uint8_t mad[MAD_SIZE];
	size_t first = 0, end = MAD_SIZE;

	memcpy(mad, sent, MAD_SIZE);
	memset(mad + 8, 0, 8); /* the TID */
	if (mad[1] == CLASS_SMP_DIRECTED && wire_get(mad, MAD_ATTRIBUTE) == ATTR_SM_INFO) {
		g_string_append_printf(heard, "%02x%02x", mad[3], mad[23]);
		wire_set(mad + SMP_DATA, SMI_ACTIVITY, 0);
		mad[SMP_DATA + 31] &= ~SM_READS_POLICY_PARTS; /* a flag that releases ignore */
		memset(mad + SMP_DATA + 56, 0, 8);	      /* they ignore the revision too */
		first = SMP_DATA;
		end = SMP_DATA + SMP_DATA_SIZE;
	} else if (mad[1] != 0x0d) {
		return true;
	}
	for (size_t i = first; i < end; i++)
		g_string_append_printf(heard, "%02x", mad[i]);
	end_line(heard);
	return true;
}

static struct talk talk_new(const char *standby_yaml)
{
	struct talk talk = { sim_new(1), .heard = g_string_new("\n") };
	struct sim_node *leaf = sim_add(talk.sim, "leaf", .type = NODE_SWITCH);
	struct sim_port *a = &sim_add(talk.sim, "a", .guid = 0xa0)->ports[1];
	struct sim_port *b = &sim_add(talk.sim, "b", .guid = 0xb0)->ports[1];

	a->lid = 0x0a;
	b->lid = 0x0b;
	sim_plug(a, &leaf->ports[1]);
	sim_plug(b, &leaf->ports[2]);
	talk.master = sim_start(a, "priority: 9");
	sim_assert_settles(talk.sim);
	talk.sim->tap = overhear;
	talk.sim->arg = talk.heard;
	talk.standby = sim_start(b, standby_yaml);
	sim_run(talk.sim, 3000);
	return talk;
}

static void talk_free(struct talk *talk)
{
	sim_free(talk->sim);
	g_string_free(talk->heard, true);
}

#define with_talk(name, yaml) __attribute__((cleanup(talk_free))) struct talk name = talk_new(yaml)

/* Spaces are for the eye. */
G_GNUC_PRINTF(2, 3) static void assert_heard(const struct talk *talk, const char *format, ...)
{
	g_autoptr(GString) line = g_string_new("\n");
	va_list values;

	va_start(values, format);
	g_string_append_vprintf(line, format, values);
	va_end(values);
	g_string_replace(line, " ", "", 0);
	end_line(line);
	ck_assert_msg(strstr(talk->heard->str, line->str), "nobody sent %s", line->str);
}

#define X64 " %016" PRIx64 " "
#define NONE " 0000000000000000 "
#define SM_KEY " 0000000000000001 "

/* GUID, SM_Key, ActCount, priority and state, "ibsmd", version. */
#define OF_A(key, rank) " 00000000000000a1" key "00000000" rank "000000 6962736d64 01 "
#define OF_B(key, rank) " 00000000000000b1" key "00000000" rank "000000 6962736d64 01 "

/* After those: request or reply, flags, instance, LID, two free bytes, ticket and stream. */
START_TEST(polls_and_guarantees_are_as_released)
{
	with_talk(talk, DIFFERENT_POLICY);
	const struct ha *a = talk.master->manager->ha, *b = talk.standby->manager->ha;

	assert_heard(&talk, "01 00" OF_A(NONE, "93") "01 12 %08x 000a", a->instance);
	assert_heard(&talk, "81 00" OF_B(SM_KEY, "02") "02 16 %08x 000b", b->instance);
	assert_heard(&talk, "01 00" OF_B(NONE, "02") "01 16 %08x 000b 0000" X64, b->instance,
		     b->replica.receiver.ticket);
	assert_heard(&talk, "81 00" OF_A(SM_KEY, "93") "02 12 %08x 000a 0000" NONE X64, a->instance,
		     b->replica.receiver.stream);
}
END_TEST

START_TEST(a_handover_is_as_released)
{
	with_talk(talk, "");
	struct ha *a = talk.master->manager->ha, *b = talk.standby->manager->ha;
	uint64_t stream = b->replica.receiver.stream;

	ck_assert(ha_handover(a, 0, NULL, NULL, NULL));
	sim_run(talk.sim, 1000);
	assert_heard(&talk, "02 01" OF_A(SM_KEY, "93") "01 1a %08x 000a 0000" NONE X64, a->instance,
		     stream);
	assert_heard(&talk, "01 00" OF_A(NONE, "91") "01 13 %08x 000a", a->instance); /* paused */
	assert_heard(&talk, "02 02" OF_B(SM_KEY, "03") "01 12 %08x 000b", b->instance);
}
END_TEST

/* Versions and class, method, status, TID, attribute; the piece's number follows. */
#define PIECE "01 0d 01 02 0000 0000" NONE "0010 0000 "
#define REPLY(status) "01 0d 01 81" status "0000" NONE "0010 0000 "

/* After the number: ticket, stream, batch, its size, and its bytes. */
START_TEST(batches_are_as_released)
{
	with_talk(talk, "");
	struct ledger *ledger = talk.master->manager->sm.ledger;
	struct receiver *receiver = &talk.standby->manager->ha->replica.receiver;
	uint64_t ticket = receiver->ticket, stream = receiver->stream;
	uint32_t batch = receiver->batches;
	uint8_t value[200] = { 0x11, [166] = 0x22, 0x33, [199] = 0x44 };

	ledger_put(ledger, LEDGER_SERVICE, "k", 1, value, sizeof(value));
	ledger_delete(ledger, LEDGER_SERVICE, "k", 1);
	sim_run(talk.sim, 10);
	assert_heard(&talk,
		     PIECE "00000000" X64 X64 "%08x 000000d9  00 08 0001 000000c8 6b 11 %0330x 22",
		     ticket, stream, batch, 0);
	assert_heard(&talk,
		     PIECE "00000001" X64 X64 "%08x 000000d9  33 %062x 44  08 0001 80000000 6b",
		     ticket, stream, batch, 0);
	assert_heard(&talk, REPLY("0000") "00000000" NONE NONE "%08x", batch);
	assert_heard(&talk, REPLY("0000") "00000001" NONE NONE "%08x", batch + 1);

	/* A standby that has lost the stream refuses it, and is sent a full copy. */
	for (int kind = LEDGER_LID; kind < LEDGER_KIND_END; kind++)
		if (kind != LEDGER_STANDBY)
			ledger_clear(ledger, kind);
	receiver_reset(receiver, ticket);
	sim_run(talk.sim, 1000);
	assert_heard(&talk, REPLY("001c") "00000000");
	assert_heard(&talk,
		     PIECE "00000000" X64 X64
			   "00000000 00000011  01 0e 0008 00000001 00000000000000b1 01",
		     ticket, receiver->stream);
}
END_TEST

void add_protocol_tests(TCase *tests)
{
	tcase_add_test(tests, polls_and_guarantees_are_as_released);
	tcase_add_test(tests, a_handover_is_as_released);
	tcase_add_test(tests, batches_are_as_released);
}
