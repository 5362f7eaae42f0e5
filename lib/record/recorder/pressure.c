// SPDX-License-Identifier: GPL-2.0-only
/* Takes a snapshot when the host's pressure stall figures (PSI) or a kill call for one. */
#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "record/recorder/internal.h"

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

int worker__start_triggers(struct worker *worker, uint64_t now, struct error *err)
{
	const struct options *options = worker->options;

	worker->pressure.checked = now;
	for (size_t i = 0; i < options->nr_triggers; i++) {
		int ret = read_stalled(&options->triggers[i], &worker->pressure.stalled[i]);

		if (ret) {
			error__errno(err, -ret, "cannot read /proc/pressure/%s for --trigger",
				     options->triggers[i].resource);
			return error__cure(err, "The kernel needs CONFIG_PSI, and perhaps psi=1 on "
						"its command line.");
		}
	}
	return 0;
}

int worker__check_triggers(struct worker *worker, uint64_t now, struct error *err)
{
	const struct options *options = worker->options;
	struct pressure *pressure = &worker->pressure;
	const struct trigger_option *fired = NULL;
	uint64_t span = now - pressure->checked;
	unsigned int percent = 0;

	if (span < SEC)
		return 0;
	pressure->checked = now;
	for (size_t i = 0; i < options->nr_triggers; i++) {
		uint64_t before = pressure->stalled[i], share;

		read_stalled(&options->triggers[i], &pressure->stalled[i]);
		share = MIN(100 * (pressure->stalled[i] - before) / span, 100);
		if (share >= options->triggers[i].percent && now >= pressure->quiet_until) {
			fired = &options->triggers[i];
			percent = share;
			pressure->quiet_until = now + options->trigger_cooldown;
		}
	}
	if (!fired || worker->stalled || worker->state == WORKER_PAUSED)
		return 0;
	worker__notice(worker, "%s pressure reached %u%%: taking a snapshot", fired->resource,
		       percent);
	return worker__begin_snapshot(worker, options->trigger_after, err);
}

int worker__check_kills(struct worker *worker, uint64_t now, struct error *err)
{
	const struct options *options = worker->options;
	struct pressure *pressure = &worker->pressure;
	struct ledger *ledger = worker->ledger;
	int ret = 0;

	if (!ledger || TAKE(pressure->kills_seen, ledger->kills) == ledger->kills)
		return 0;
	worker__notice(worker, "the kernel killed '%s' (pid %d) for want of memory",
		       PRINTABLE(ledger->victim_comm), ledger->victim);
	if (options->trigger_oom && !worker->stalled && worker->state != WORKER_PAUSED &&
	    now >= pressure->kills_quiet_until) {
		pressure->kills_quiet_until =
			options->overwrite ? now + options->trigger_cooldown : 0;
		ret = options->overwrite ?
			      worker__begin_snapshot(worker, options->trigger_after, err) :
			      0;
		if (!ret && !options->trigger_after)
			ret = worker__seal(worker, err);
	}
	ledger->keeps_victims = ledger->kills != pressure->kills_seen;
	return ret;
}
