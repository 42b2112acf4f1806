version: 1
target: Churn
entities:
  Customer:
    attributes:
      gender: {protected: true, immutable: true}
      Partner: {}
      Dependents: {}
      tenure: {type: integer, min: 0}
      Churn: {}
  SeniorCitizen:
    is_a: Customer
    when: SeniorCitizen == 1
    attributes:
      SeniorCitizen: {levels: [0, 1], immutable: true}
  Contract:
    attributes:
      Contract: {}
      PaperlessBilling: {}
      PaymentMethod: {}
      MonthlyCharges: {min: 0}
      TotalCharges: {min: 0}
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
