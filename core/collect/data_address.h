/* What a sample's data address points into. */
#pragma once

#include "core/collect/machine.h"
#include "core/model/interval.h"

/*
 * Fills all of the detail but its DSO. Returns the mapping of the file behind the address, or NULL:
 * if the detail is in_image, a mapping of that image's code.
 */
const struct mapping *data_address_locate(const struct machine *machine,
					  const struct process *process,
					  const struct record_sample *sample,
					  struct detail *detail);
