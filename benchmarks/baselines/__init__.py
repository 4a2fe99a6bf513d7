"""The candidates: methods that sit the exams and never see the answers, and the record of their results."""
