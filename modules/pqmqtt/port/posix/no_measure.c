/* SPDX-License-Identifier: Apache-2.0 */

#include "measure.h"

const struct measurer *const measurer = NULL;
