#include "console/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/text.h"
#include "console/client.h"
#include "console_socket.h"

enum { CLIENTS_MAX = 128, BACKLOG = 256, ACCEPT_RETRY_MS = 100 };

static const struct event_type console_moved = { "console_moved", SEVERITY_WARNING };

struct listener {
	struct console_scheduler *scheduler;
	uv_poll_t poll;
	struct turn turn;
	struct timer *rest;
	GQueue clients;
	int folder, lock, socket;
	char *name;
};

static void connection_waits(uv_poll_t *poll, int status, int events)
{
	struct listener *listener = poll->data;

	uv_poll_stop(poll);
	scheduler_queue(listener->scheduler, &listener->turn);
}

static void watch(void *arg)
{
	struct listener *listener = arg;

	uv_poll_start(&listener->poll, UV_READABLE, connection_waits);
}

/* One in a turn, so that a flood of connections is no worse than one busy client. */
static void accept_one(void *arg)
{
	struct listener *listener = arg;
	int fd = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0 && errno != EAGAIN) {
		timer_start(listener->rest, ACCEPT_RETRY_MS);
		return;
	}
	watch(listener);
	if (fd < 0)
		return;
	if (listener->clients.length == CLIENTS_MAX)
		client_close(client_to_evict(&listener->clients));
	client_open(listener->poll.loop, listener->scheduler, &listener->clients, fd);
}

/* A lock beside the socket tells a live daemon's from one that a killed daemon left. */
static bool claim(struct listener *listener, const char *name)
{
	g_autofree char *lock_name = g_strconcat(name, ".lock", NULL);

	if (listener->lock >= 0)
		close(listener->lock);
	listener->lock = openat(listener->folder, lock_name,
				O_CREAT | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (listener->lock < 0 || flock(listener->lock, LOCK_EX | LOCK_NB))
		return false;
	listener->name = g_strdup(name);
	unlinkat(listener->folder, name, 0);
	return true;
}

static bool claim_a_name(struct listener *listener, const char *folder, GError **error)
{
	const struct sm *sm = listener->scheduler->sm;
	g_autofree char *own = g_strdup_printf("console-%016" PRIx64 CONSOLE_SOCKET_SUFFIX,
					       sm->transport->port_guid);

	if (claim(listener, CONSOLE_SOCKET))
		return true;
	if (errno != EWOULDBLOCK || !claim(listener, own))
		return fail_errno(error, "create the socket in", folder);
	emit(sm->events, &console_moved, NULL,
	     "another ibsmd has the console socket in %s; reach this one with `ibsmctl -S %s/%s`",
	     folder, folder, own);
	return true;
}

static bool bind_socket(struct listener *listener, const char *folder, GError **error)
{
	bool is_new = !g_file_test(folder, G_FILE_TEST_EXISTS);

	/* Whatever the umask, the group must be able to reach the socket. */
	if (is_new && (g_mkdir_with_parents(folder, 0755) || chmod(folder, 0755)))
		return fail_errno(error, "create", folder);
	listener->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (listener->folder < 0)
		return fail_errno(error, "open", folder);
	if (!claim_a_name(listener, folder, error))
		return false;

	struct sockaddr_un address = console_address(folder, listener->folder, listener->name);

	/* Nobody can connect before listen(), by when the mode is right. */
	listener->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener->socket < 0 ||
	    bind(listener->socket, (struct sockaddr *)&address, sizeof(address)) ||
	    !listener_admit_nobody(listener) || listen(listener->socket, BACKLOG))
		return fail_errno(error, "listen in", folder);
	return true;
}

static void release(struct listener *listener)
{
	const int descriptors[] = { listener->socket, listener->lock, listener->folder };

	if (listener->name)
		unlinkat(listener->folder, listener->name, 0);
	for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
		if (descriptors[i] >= 0)
			close(descriptors[i]);
	g_free(listener->name);
}

struct listener *listener_open(uv_loop_t *uv, struct console_scheduler *scheduler, GError **error)
{
	struct listener *listener = g_new(struct listener, 1);

	*listener = (struct listener){ .scheduler = scheduler,
				       .turn = { accept_one, listener },
				       .folder = -1,
				       .lock = -1,
				       .socket = -1 };
	if (!bind_socket(listener, scheduler->sm->config->runtime_dir, error)) {
		release(listener);
		g_free(listener);
		return NULL;
	}
	listener->rest = timer_new(scheduler->sm->loop, watch, listener);
	uv_poll_init(uv, &listener->poll, listener->socket);
	listener->poll.data = listener;
	watch(listener);
	return listener;
}

bool listener_admit_nobody(struct listener *listener)
{
	return !fchmodat(listener->folder, listener->name, 0600, 0);
}

bool listener_admit(struct listener *listener, gid_t id, const char *group, GError **error)
{
	if (fchownat(listener->folder, listener->name, -1, id, AT_SYMLINK_NOFOLLOW) ||
	    fchmodat(listener->folder, listener->name, 0660, 0))
		return fail_errno(error, "give the socket, without being a member, to the group",
				  group);
	return true;
}

static void closed(uv_handle_t *handle)
{
	g_free(handle->data);
}

void listener_close(struct listener *listener)
{
	while (listener->clients.length)
		client_close(g_queue_peek_head(&listener->clients));
	scheduler_leave(listener->scheduler, &listener->turn);
	timer_free(listener->rest);
	uv_close((uv_handle_t *)&listener->poll, closed);
	release(listener);
}
