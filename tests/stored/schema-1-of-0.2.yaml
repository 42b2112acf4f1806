version: 1
target: Loan
declined: refused
entities:
  Client:
    key: client_id
    attributes:
      client_id: {}
      sex: {protected: true, immutable: true, level_labels: {f: woman, m: man}}
      income: {min: 1, max: 9, label: Your income, unit: $, reason: Your income is too low}
      spent: {aggregate: sum(Payment.amount), where: 'kind == "out"', via: [makes]}
      burden: {formula: spent / income}
  Payment:
    table: bank.payment
    key: payment_id
    attributes: {payment_id: {}, kind: {}, amount: {min: 0}}
relationships:
  makes: {between: [Client, Payment], cardinality: "1:N", join: client_id}
