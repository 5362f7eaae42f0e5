/* SPDX-License-Identifier: GPL-2.0-only */
/* Summaries to Pyroscope's ingest API. */
#pragma once

#include "upload/outlet.h"

extern const struct outlet_type pyroscope_outlet;
