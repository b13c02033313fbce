/* The ledger, its feeds and its batches. */
#include "ledger/batch.h"
#include "ledger/feed.h"
#include "ledger/update.h"
#include "records.h"
#include "tests.h"

static void ignore(void *unused)
{
}

/* A record at a time. */
static bool ledger_apply(struct ledger *ledger, GBytes *batch)
{
	struct update *update = update_new(ledger, batch);

	if (!update)
		return false;
	while (!update_step(update, 1))
		;
	update_finish(update);
	return true;
}

static void pass_on(struct feed *feed, struct ledger *copy)
{
	g_autoptr(GBytes) batch = feed_take(feed);

	ck_assert(batch && ledger_apply(copy, batch));
	feed_confirm(feed);
}

START_TEST(records_are_ordered_and_only_real_changes_are_reported)
{
	struct ledger *ledger = ledger_new();
	g_autoptr(GString) changes = g_string_new(NULL);

	ledger_watch(ledger, append_record, changes);
	put(ledger, LEDGER_GROUP, "b", "1");
	put(ledger, LEDGER_GROUP, "ab", "");
	put(ledger, LEDGER_GROUP, "a", "2");
	put(ledger, LEDGER_GROUP, "a", "2");
	put(ledger, LEDGER_LID, "a", "3");
	ledger_delete(ledger, LEDGER_LID, "z", 1);
	assert_contents(ledger, "1:a=3 6:a=2 6:ab= 6:b=1 ");
	ck_assert_ptr_nonnull(ledger_get(ledger, LEDGER_GROUP, "ab", 2, NULL));
	ledger_clear(ledger, LEDGER_GROUP);
	assert_contents(ledger, "1:a=3 ");
	ck_assert_str_eq(changes->str, "6:b=1 6:ab= 6:a=2 1:a=3 6:a= 6:ab= 6:b= ");
	ledger_free(ledger);
}
END_TEST

START_TEST(a_copy_replaces_everything_but_secrets_which_never_leave)
{
	struct ledger *ledger = ledger_new(), *copy = ledger_new();
	struct feed *feed = feed_new(ledger, FEED_COPY_FIRST, ignore, NULL);
	g_autoptr(GString) changes = g_string_new(NULL);

	put(ledger, LEDGER_LID, "same", "1");
	put(ledger, LEDGER_MEMBER, "new", "2");
	put(ledger, LEDGER_M_KEY, "secret", "");
	put(copy, LEDGER_LID, "same", "1");
	put(copy, LEDGER_MEMBER, "old", "3");
	put(copy, LEDGER_M_KEY, "own", "");
	ledger_watch(copy, append_record, changes);

	g_autoptr(GBytes) batch = feed_take(feed);

	ck_assert(!memmem(g_bytes_get_data(batch, NULL), g_bytes_get_size(batch), "secret", 6));
	ck_assert(ledger_apply(copy, batch));
	feed_confirm(feed);
	ck_assert_str_eq(changes->str, "7:new=2 7:old= ");

	put(ledger, LEDGER_M_KEY, "later", "");
	ck_assert(feed_is_drained(feed));
	ledger_delete(ledger, LEDGER_LID, "same", 4);
	pass_on(feed, copy);
	assert_contents(copy, "7:new=2 12:own= ");
	feed_free(feed);
	ledger_free(ledger);
	ledger_free(copy);
}
END_TEST

START_TEST(what_waits_in_a_feed_is_bounded)
{
	struct ledger *ledger = ledger_new();
	struct feed *feed = feed_new(ledger, 0, ignore, NULL);
	uint8_t value[1000] = { 0 };

	for (int i = 0; i < 5000; i++, value[0]++)
		ledger_put(ledger, LEDGER_SERVICE, "k", 1, value, sizeof(value));

	g_autoptr(GBytes) batch = feed_take(feed);

	ck_assert(batch_is_copy(batch));
	ck_assert_uint_lt(g_bytes_get_size(batch), 2 * sizeof(value));
	feed_free(feed);
	ledger_free(ledger);
}
END_TEST

START_TEST(a_batch_that_is_cut_short_changes_nothing)
{
	struct ledger *ledger = ledger_new();
	GByteArray *bytes = batch_new(BATCH_COPY);

	put(ledger, LEDGER_LID, "kept", "1");
	batch_append(bytes, &(struct ledger_record){ LEDGER_GROUP, "key", 3, "value", 5 });

	size_t first_end = bytes->len;

	batch_append(bytes, &(struct ledger_record){ LEDGER_KIND_END + 5, "later", 5, "kind", 4 });

	g_autoptr(GBytes) whole = g_byte_array_free_to_bytes(bytes);

	for (size_t size = 0; size < g_bytes_get_size(whole); size++) {
		g_autoptr(GBytes) part = g_bytes_new(g_bytes_get_data(whole, NULL), size);

		if (size != 1 && size != first_end)
			ck_assert(!ledger_apply(ledger, part));
	}
	assert_contents(ledger, "1:kept=1 ");
	ck_assert(ledger_apply(ledger, whole));
	assert_contents(ledger, "6:key=value ");
	ledger_free(ledger);
}
END_TEST

static struct ledger *random_ledger(GRand *random)
{
	static const enum ledger_kind kinds[] = { LEDGER_LID, LEDGER_MEMBER, LEDGER_STANDBY };
	struct ledger *ledger = ledger_new();

	for (int left = g_rand_int_range(random, 0, 12); left--;)
		put(ledger, kinds[g_rand_int_range(random, 0, G_N_ELEMENTS(kinds))],
		    &"abcd"[g_rand_int_range(random, 0, 4)], g_rand_boolean(random) ? "1" : "2");
	return ledger;
}

START_TEST(a_copy_makes_any_ledger_equal_to_its_source)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int i = 0; i < 200; i++) {
		struct ledger *ledger = random_ledger(random), *copy = random_ledger(random);
		struct feed *feed = feed_new(ledger, FEED_COPY_FIRST, ignore, NULL);
		g_autoptr(GString) expected = g_string_new(NULL);

		pass_on(feed, copy);
		for (int kind = LEDGER_LID; kind < LEDGER_KIND_END; kind++)
			ledger_each(ledger, kind, append_record, expected);
		assert_contents(copy, expected->str);
		feed_free(feed);
		ledger_free(ledger);
		ledger_free(copy);
	}
}
END_TEST

START_TEST(a_copy_that_is_out_of_order_is_refused)
{
	struct ledger *ledger = ledger_new();
	GByteArray *bytes = batch_new(BATCH_COPY);

	batch_append(bytes, &(struct ledger_record){ LEDGER_GROUP, "b", 1, "", 0 });
	batch_append(bytes, &(struct ledger_record){ LEDGER_GROUP, "a", 1, "", 0 });

	g_autoptr(GBytes) batch = g_byte_array_free_to_bytes(bytes);

	ck_assert(!ledger_apply(ledger, batch));
	ledger_free(ledger);
}
END_TEST

static enum ledger_standing judge(void *standing)
{
	return *(enum ledger_standing *)standing;
}

START_TEST(an_answer_waits_for_awaited_feeds_and_for_doubt_to_end)
{
	struct ledger *ledger = ledger_new(), *copy = ledger_new();
	struct feed *feed = feed_new(ledger, 0, ignore, NULL);
	enum ledger_standing standing = LEDGER_MASTER;
	enum verdict first = WAITING, second = WAITING, third = WAITING;

	ledger_ask_standing(ledger, judge, &standing);
	feed_set_awaited(feed, true);
	put(ledger, LEDGER_MEMBER, "a", "");
	ledger_when_safe(ledger, note_verdict, &first);
	g_bytes_unref(feed_take(feed));
	put(ledger, LEDGER_MEMBER, "b", "");
	ledger_when_safe(ledger, note_verdict, &second);
	ck_assert_int_eq(first, WAITING);
	feed_confirm(feed);
	ck_assert(first == SAFE && second == WAITING);

	standing = LEDGER_IN_DOUBT;
	pass_on(feed, copy);
	ck_assert_int_eq(second, WAITING);
	standing = LEDGER_NOT_MASTER;
	ledger_review(ledger);
	ck_assert_int_eq(second, NOT_SAFE);

	standing = LEDGER_MASTER;
	put(ledger, LEDGER_MEMBER, "c", "");
	ledger_when_safe(ledger, note_verdict, &third);
	feed_set_awaited(feed, false);
	ck_assert_int_eq(third, SAFE);
	feed_free(feed);
	ledger_free(ledger);
	ledger_free(copy);
}
END_TEST

void add_ledger_tests(TCase *tests)
{
	tcase_add_test(tests, records_are_ordered_and_only_real_changes_are_reported);
	tcase_add_test(tests, a_copy_replaces_everything_but_secrets_which_never_leave);
	tcase_add_test(tests, a_copy_makes_any_ledger_equal_to_its_source);
	tcase_add_test(tests, a_copy_that_is_out_of_order_is_refused);
	tcase_add_test(tests, what_waits_in_a_feed_is_bounded);
	tcase_add_test(tests, a_batch_that_is_cut_short_changes_nothing);
	tcase_add_test(tests, an_answer_waits_for_awaited_feeds_and_for_doubt_to_end);
}
