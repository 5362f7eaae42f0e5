/* SPDX-License-Identifier: GPL-2.0-only */
/* A pod's name begins with its workload's. Each of these gives the length of that part. */
#pragma once

#include <stddef.h>

/* Less what a Deployment, DaemonSet, StatefulSet, Job or CronJob seems to have added. */
size_t workload__of_pod(const char *pod);
/* Less the node's name, which begins with the host's. The whole length if it has no such end. */
size_t workload__of_static_pod(const char *pod, const char *host);
