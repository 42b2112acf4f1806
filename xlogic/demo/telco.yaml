version: 1
target: Churn
declined: Yes  # In the demo, a customer who is likely to leave is declined a phone on credit.
entities:
  Customer:
    attributes:
      gender: {protected: true, immutable: true}
      Partner: {}
      Dependents: {}
      tenure: {type: integer, min: 0, label: Time with us, unit: month(s)}
      Churn: {label: your phone on credit, level_labels: {Yes: declined, No: approved}}
  SeniorCitizen:
    is_a: Customer
    when: SeniorCitizen == 1
    attributes:
      SeniorCitizen: {levels: [0, 1], immutable: true, level_labels: {0: No, 1: Yes}}
  Contract:
    attributes:
      Contract: {}
      PaperlessBilling: {}
      PaymentMethod: {}
      MonthlyCharges: {min: 0, unit: $}
      TotalCharges: {min: 0, unit: $}
  Service: {}
  Phone:
    is_a: Service
    when: PhoneService == "Yes"
    attributes: [PhoneService, MultipleLines]
  Internet:
    is_a: Service
    when: InternetService != "No"
    attributes: [InternetService, OnlineSecurity, OnlineBackup, DeviceProtection, TechSupport, StreamingTV, StreamingMovies]
relationships:
  isBilled: {between: [Customer, Contract], cardinality: "1:N"}
  subscribes: {between: [Customer, Service], cardinality: "1:N"}
constraints:
  - {iff: PhoneService == "No", then: MultipleLines == "No phone service"}
  - {iff: InternetService == "No", then: OnlineSecurity == "No internet service"}
  - {iff: InternetService == "No", then: OnlineBackup == "No internet service"}
  - {iff: InternetService == "No", then: DeviceProtection == "No internet service"}
  - {iff: InternetService == "No", then: TechSupport == "No internet service"}
  - {iff: InternetService == "No", then: StreamingTV == "No internet service"}
  - {iff: InternetService == "No", then: StreamingMovies == "No internet service"}
