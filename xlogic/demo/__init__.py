"""The demonstration: IBM's Telco churn data, an ordinary Pipeline, and its EER schema."""
