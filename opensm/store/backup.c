#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "config/text.h"
#include "ledger/feed.h"
#include "store/database.h"

static void ignore_change(void *arg)
{
}

GBytes *backup_take(struct ledger *ledger)
{
	struct feed *feed =
		feed_new(ledger, FEED_COPY_FIRST | FEED_LOCAL_KINDS, ignore_change, NULL);
	GBytes *batch = feed_take(feed);

	feed_free(feed);
	return batch;
}

bool backup_write(const char *path, GBytes *batch, GError **error)
{
	if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return fail(error, "%s is not a regular file", path);

	g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
	int fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		return fail_errno(error, "write", path);

	g_autofree char *log = g_strconcat(draft, "-wal", NULL);
	struct database *database = database_open(draft, error);
	bool written = database && database_write(database, batch, error);

	g_clear_pointer(&database, database_close);
	if (!written)
		g_prefix_error(error, "cannot write %s: ", path);
	else if (!unlink(log)) /* closing moves the log into the file, unless the disk refuses */
		written = fail(error, "cannot write %s: is the disk full?", path);
	else if (fsync(fd) || rename(draft, path))
		written = fail_errno(error, "write", path);
	close(fd);
	unlink(log);
	unlink(draft);
	return written;
}

struct ledger *backup_read(const char *path, GError **error)
{
	if (access(path, R_OK)) {
		fail_errno(error, "read", path);
		return NULL;
	}

	g_autoptr(GError) fault = NULL;
	struct ledger *ledger = ledger_new();

	if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && database_load(path, ledger, &fault) &&
	    ledger_count(ledger, LEDGER_LID))
		return ledger;
	fail(error, "%s is no sound backup: %s", path,
	     fault ? fault->message :
		     "it holds no LIDs; a copy of a store needs its -wal file too");
	ledger_free(ledger);
	return NULL;
}

char *backup_waiting_path(const char *state_dir)
{
	return g_build_filename(state_dir, "restore.db", NULL);
}
