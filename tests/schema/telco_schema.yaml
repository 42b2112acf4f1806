version: 1
target: Churn
entities:
  Customer:
    key: customerID
    attributes:
      customerID: {}
      gender: {protected: true}
      Household: {parts: [Partner, Dependents]}
      tenure: {type: integer, min: 0, direction: up}
      Churn: {levels: [Yes, No]}
  SeniorCitizen: {is_a: Customer, when: SeniorCitizen == 1, attributes: [SeniorCitizen]}
  Contract: {attributes: [Contract, PaperlessBilling, MonthlyCharges, TotalCharges]}
  Service: {total: true}
  Phone: {is_a: Service, when: PhoneService == "Yes", attributes: [PhoneService, MultipleLines]}
  Internet: {is_a: Service, when: InternetService != "No", attributes: [InternetService, OnlineSecurity]}
relationships:
  isBilled: {between: [Customer, Contract], cardinality: 1:1, attributes: [PaymentMethod]}
  subscribes: {between: [Customer, Service], cardinality: 1:N}
attributes:
  spend_rate: {derived_from: [TotalCharges, tenure]}
hierarchies:
  topic: {Money: [MonthlyCharges, TotalCharges], Products: [Phone, Internet]}
constraints:
  - iff: InternetService == "No"
    then: OnlineSecurity == "No internet service"
  - TotalCharges >= MonthlyCharges
