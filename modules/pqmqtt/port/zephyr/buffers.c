/* SPDX-License-Identifier: Apache-2.0 */

#include "buffers.h"

struct uplink pqmqtt_uplinks[UPLINKS];

static struct uplink *spare[UPLINKS];
static size_t spare_count;

static K_MUTEX_DEFINE(borrower);
static K_SEM_DEFINE(lent, 0, 1);
static struct {
	atomic_t asked;
	atomic_t over;
	buffer_filler fill;
	void *context;
	struct uplink *uplink;
} loan;

void pqmqtt_buffers_put(struct uplink *uplink)
{
	spare[spare_count++] = uplink;
}

struct uplink *pqmqtt_buffers_next(void)
{
	return spare_count > 0 ? spare[spare_count - 1] : NULL;
}

struct uplink *pqmqtt_buffers_take(void)
{
	return spare[--spare_count];
}

bool pqmqtt_buffers_are_travelling(void)
{
	return spare_count + (loan.uplink != NULL) < UPLINKS;
}

void pqmqtt_buffers_lend(const struct pqmqtt_provision *provision)
{
	if (atomic_clear(&loan.over)) {
		pqmqtt_buffers_put(loan.uplink);
		loan.uplink = NULL;
	}
	if (loan.uplink == NULL && spare_count > 0 && atomic_clear(&loan.asked)) {
		loan.uplink = pqmqtt_buffers_take();
		loan.fill(provision, loan.uplink->data, loan.context);
		k_sem_give(&lent);
	}
}

const uint8_t *pqmqtt_buffers_borrow(buffer_filler fill, void *context)
{
	k_mutex_lock(&borrower, K_FOREVER);
	loan.fill = fill;
	loan.context = context;
	atomic_set(&loan.asked, true);
	pqmqtt_exchange_wake();
	(void)k_sem_take(&lent, K_FOREVER);
	return loan.uplink->data;
}

void pqmqtt_buffers_give_back(void)
{
	atomic_set(&loan.over, true);
	pqmqtt_exchange_wake();
	k_mutex_unlock(&borrower);
}
