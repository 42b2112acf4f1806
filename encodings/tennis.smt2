; Written by xlogic. It asks for a row of the domain that keeps the fixed values and has another class.
; It is unsatisfiable exactly if those values force the prediction.
; prediction: "Yes"
; fixed: ["Humidity", "Wind"]
; b1: "Outlook" is "overcast" or a later value
; b2: "Outlook" is "rain" or a later value
; b3: "Outlook" is "sunny" or a later value
; b1: "Humidity" is "normal"
; b1: "Wind" is "weak"
(set-logic QF_LRA)
(declare-fun b1 () Bool)
(declare-fun b2 () Bool)
(declare-fun b3 () Bool)
(declare-fun b4 () Bool)
(declare-fun b5 () Bool)
(declare-fun b6 () Bool)
(declare-fun b7 () Bool)
(assert b1)
(assert (or (not b3) b2))
(assert (or (not b4) b2))
(assert (or (not b5) (not b2)))
(assert (or b4 b5))
(assert (or b5 b4))
(assert (or (not b7) b6))
(assert b7)
(assert (or (not b6) (<= 0.0 (+ (/ 1.0 2.0) (- 1.0)))))
(check-sat)
