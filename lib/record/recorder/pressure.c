// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/pressure.h"

#include <string.h>

#include "base/clock.h"
#include "base/io.h"

/* Reading the totals takes no rights, while the kernel's own triggers take CAP_SYS_RESOURCE. */
static int read_stalled(const struct trigger_option *trigger, uint64_t *ns)
{
	const char *total;
	char text[256];
	int ret = io__read_line(text, sizeof(text), "/proc/pressure/%s", trigger->resource);

	if (ret)
		return ret;
	total = strstr(text, trigger->full ? "full " : "some ");
	total = total ? strstr(total, "total=") : NULL;
	if (!total)
		return -EOPNOTSUPP;
	*ns = strtoull(total + strlen("total="), NULL, 10) * USEC;
	return 0;
}

int pressure__start(struct pressure *pressure, const struct options *options, uint64_t now,
		    struct error *err)
{
	*pressure = (struct pressure){ .options = options, .checked = now };
	pressure->stalled = calloc(options->nr_triggers + 1, sizeof(*pressure->stalled));
	if (!pressure->stalled)
		return error__oom(err);

	for (size_t i = 0; i < options->nr_triggers; i++) {
		int ret = read_stalled(&options->triggers[i], &pressure->stalled[i]);

		if (ret) {
			error__errno(err, -ret, "cannot read /proc/pressure/%s for --trigger",
				     options->triggers[i].resource);
			return error__cure(err, "The kernel needs CONFIG_PSI, and perhaps psi=1 on "
						"its command line.");
		}
	}
	return 0;
}

void pressure__release(struct pressure *pressure)
{
	free(TAKE_PTR(pressure->stalled));
}

const struct trigger_option *pressure__check(struct pressure *pressure, uint64_t now,
					     unsigned int *percent)
{
	const struct options *options = pressure->options;
	const struct trigger_option *fired = NULL;
	uint64_t span = now - pressure->checked;

	if (span < SEC)
		return NULL;
	pressure->checked = now;
	for (size_t i = 0; i < options->nr_triggers; i++) {
		uint64_t before = pressure->stalled[i], share;

		read_stalled(&options->triggers[i], &pressure->stalled[i]);
		share = MIN(100 * (pressure->stalled[i] - before) / span, 100);
		if (share >= options->triggers[i].percent && now >= pressure->quiet_until) {
			fired = &options->triggers[i];
			*percent = share;
			pressure->quiet_until = now + options->trigger_cooldown;
		}
	}
	return fired;
}
