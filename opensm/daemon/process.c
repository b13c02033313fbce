/* What a daemon needs when no service manager runs it. */
#include "daemon/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/text.h"

/* Until it detaches, the child writes its own complaints to our standard error. */
static int await_start(pid_t child, int channel)
{
	char started;
	int status;

	if (TEMP_FAILURE_RETRY(recv(channel, &started, 1, 0)) == 1)
		return EXIT_SUCCESS;
	if (waitpid(child, &status, 0) < 0)
		return EXIT_FAILURE;
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	fprintf(stderr, "ibsmd: the start failed: %s\n", g_strsignal(WTERMSIG(status)));
	return EXIT_FAILURE;
}

int process_fork(GError **error)
{
	int channel[2];
	pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) ? -1 : fork();

	if (child < 0) {
		fail_errno(error, "go into", "the background");
		return -1;
	}
	close(channel[child ? 1 : 0]);
	if (child)
		_exit(await_start(child, channel[0]));
	setsid(); /* the working folder stays: a reload reads relative paths again */
	return channel[1];
}

void process_detach(int parent)
{
	int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (nowhere >= 0) {
		for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			dup2(nowhere, fd);
		close(nowhere);
	}
	send(parent, "", 1, MSG_NOSIGNAL);
	close(parent);
}

static bool is_regular(int fd)
{
	struct stat about;

	return !fstat(fd, &about) && S_ISREG(about.st_mode); /* not /dev/null */
}

int pid_file_write(const char *path, GError **error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
	bool regular = fd >= 0 && is_regular(fd);

	if (regular && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		fail(error,
		     "another ibsmd is running with the PID file %s; stop it, or give this one another with -J",
		     path);
	else if (fd < 0 || (regular && ftruncate(fd, 0)) || dprintf(fd, "%d\n", getpid()) <= 0)
		fail_errno(error, "write the PID file", path);
	else
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

void pid_file_remove(const char *path, int fd)
{
	if (is_regular(fd))
		unlink(path);
	close(fd);
}
