/* SPDX-License-Identifier: Apache-2.0 */

#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* 2025 began. A host with no clock of its own starts in 1970, or when its system was built. */
#define PLAUSIBLE_S   1735689600
#define LAST_WORDS_MS 1000

static int signals = -1;

uint64_t host_uptime_us(void *context)
{
	static uint64_t start;
	struct timespec time;

	(void)context;
	/* Unlike the monotonic clock, this one runs on through a suspend, as Unix time does. */
	clock_gettime(CLOCK_BOOTTIME, &time);

	const uint64_t now = (uint64_t)time.tv_sec * US_PER_S + (uint64_t)time.tv_nsec / 1000;

	start = start == 0 ? now : start;
	return now - start;
}

int host_noise(void *context, uint8_t *out, size_t len)
{
	(void)context;
	return getrandom(out, len, 0) == (ssize_t)len ? 0 : -EIO;
}

uint64_t host_unix_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return time.tv_sec < PLAUSIBLE_S
		       ? 0
		       : (uint64_t)time.tv_sec * US_PER_S + (uint64_t)time.tv_nsec / 1000;
}

bool host_fill_standard_descriptors(void)
{
	for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++) {
		/* Read-only, so that what is written there still counts as lost. */
		if (fcntl(file, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != file) {
			return false;
		}
	}
	/* The write fails instead, and is reported. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return true;
}

int host_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	if (signals >= 0) {
		return signals;
	}
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	/* nohup has it ignored, and blocking it would undo that. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) {
		sigaddset(&set, SIGHUP);
	}
	signals = signalfd(-1, &set, SFD_CLOEXEC);
	if (signals >= 0) {
		sigprocmask(SIG_BLOCK, &set, NULL);
	}
	return signals;
}

bool host_input_is_complete(void)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLRDHUP};
	struct stat facts;

	if (fstat(STDIN_FILENO, &facts) == 0 && !S_ISFIFO(facts.st_mode) &&
	    !S_ISSOCK(facts.st_mode) && !isatty(STDIN_FILENO)) {
		return true;
	}
	return poll(&input, 1, 0) > 0;
}

bool host_write(int file, const char *text, size_t len)
{
	static int patience_ms = LAST_WORDS_MS;

	while (len > 0) {
		struct pollfd waits[] = {{.fd = file, .events = POLLOUT},
					 {.fd = signals, .events = POLLIN}};

		if (poll(waits, 2, -1) > 0 && waits[0].revents == 0 &&
		    poll(waits, 1, patience_ms) == 0) {
			patience_ms = 0;
			return false;
		}

		/* A pipe that is ready takes this much without blocking. */
		const ssize_t put = write(file, text, len < PIPE_BUF ? len : PIPE_BUF);

		if (put < 0 && errno != EAGAIN && errno != EINTR) {
			return false;
		}
		text += put > 0 ? put : 0;
		len -= put > 0 ? (size_t)put : 0;
	}
	return true;
}

void say(const char *format, ...)
{
	char line[1024] = PROGRAM ": ";
	const size_t start = strlen(line);
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): a false alarm of clang-tidy 14. */
	vsnprintf(line + start, sizeof(line) - start, format, arguments);
	va_end(arguments);
	for (char *at = line; *at != '\0'; at++) {
		if (*at < ' ' || *at > '~') {
			*at = '?';
		}
	}

	const size_t len = strlen(line);

	line[len] = '\n';
	(void)host_write(STDERR_FILENO, line, len + 1);
}
