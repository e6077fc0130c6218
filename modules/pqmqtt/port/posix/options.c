/* SPDX-License-Identifier: Apache-2.0 */

#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "host.h"
#include "line.h"
#include "measure.h"
#include "storage.h"

#define MILLION 1000000

static const char help[] =
	"Usage: " PROGRAM " --image FILE --storage FILE [OPTION]...\n"
	"Publishes each line of standard input as a sample, such as:\n"
	"  temperature=21.5 voltage.1=3.3 opaque=00ff\n"
	"\n"
	"  --image FILE     the secret image from `pqmqtt provision NAME --output FILE.bin`\n"
	"  --storage FILE   the state and the outbox; made if it is missing\n"
	"  --outbox KIB     the size of a new file's outbox (default 4096)\n"
	"  --simulate       read a simulated sensor instead, at the provisioned interval\n"
	"  --count N        stop after N samples; 0 only delivers what is waiting\n"
	"  --wait SECONDS   when stopping, give up after this long with no progress (default 60);\n"
	"                   if given, also when a new device has had no session for this long\n"
	"  --json           print what happens, one JSON object a line\n"
	"  --public-keys    print the device's public keys, for `pqmqtt enroll`, and stop\n"
	"  --help           show this\n";

static _Noreturn void misuse(const char *what, const char *word)
{
	say("%s%s: see --help", what, word);
	exit(2);
}

static uint64_t whole_number(const char *flag, int64_t min, int64_t max)
{
	int64_t value;

	if (parse_millionths(optarg, &value) != 0 || value % MILLION != 0 ||
	    value / MILLION < min || value / MILLION > max) {
		say("%s takes a whole number from %lld to %lld", flag, (long long)min,
		    (long long)max);
		exit(2);
	}
	return (uint64_t)value / MILLION;
}

struct options options_parse(int argc, char **argv)
{
	static const struct option flags[] = {
		/* Only a measuring program takes the first. */
		{"signing", required_argument, NULL, 'g'},
		{"image", required_argument, NULL, 'i'},
		{"storage", required_argument, NULL, 's'},
		{"outbox", required_argument, NULL, 'o'},
		{"simulate", no_argument, NULL, 'm'},
		{"count", required_argument, NULL, 'c'},
		{"wait", required_argument, NULL, 'w'},
		{"json", no_argument, NULL, 'j'},
		{"help", no_argument, NULL, 'h'},
		{"public-keys", no_argument, NULL, 'p'},
		{NULL, 0, NULL, 0},
	};
	const uint32_t sector_kib = STORAGE_SECTOR / 1024;
	struct options options = {
		.outbox_sectors = 4096 / sector_kib, .count = UINT64_MAX, .wait_us = 60 * US_PER_S};
	int flag;

	while ((flag = getopt_long(argc, argv, ":h", flags + (measurer == NULL), NULL)) != -1) {
		switch (flag) {
		case 'i':
			options.image = optarg;
			break;
		case 's':
			options.storage = optarg;
			break;
		case 'g':
			options.signing = optarg;
			break;
		case 'o':
			options.outbox_sectors =
				(uint32_t)whole_number("--outbox", 12, 1 << 20) / sector_kib;
			break;
		case 'm':
			options.simulate = true;
			break;
		case 'c':
			options.count = whole_number("--count", 0, UINT32_MAX);
			break;
		case 'w':
			options.wait_us = whole_number("--wait", 1, UINT32_MAX) * US_PER_S;
			options.wait_given = true;
			break;
		case 'j':
			options.json = true;
			break;
		case 'p':
			options.public_keys = true;
			break;
		case 'h':
			fputs(help, stdout);
			exit(0);
		case ':':
			misuse("a value is missing after ", argv[optind - 1]);
		default:
			misuse("there is no option ", argv[optind - 1]);
		}
	}
	if (optind < argc) {
		misuse("unexpected argument ", argv[optind]);
	}
	if (options.image == NULL || options.storage == NULL) {
		misuse("--image and --storage are both needed", "");
	}
	return options;
}
