"""Keeps a balance for each account, and declines a payment that would overdraw it."""

from dataclasses import dataclass

import streamjob


@dataclass
class Payment:
    account: str
    cents: int


@streamjob.function
def balances(payment: Payment, context: streamjob.Context[int]) -> streamjob.Row:
    balance = context.state or 0
    if balance + payment.cents < 0:
        raise streamjob.Reject(f"the balance is only {balance}")
    context.state = balance + payment.cents
    return {"account": payment.account, "balance": context.state}
