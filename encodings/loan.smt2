; Written by xlogic. It asks for a row of the domain that keeps the fixed values and has another class.
; It is unsatisfiable exactly if those values force the prediction.
; prediction: 1
; fixed: ["owner"]
; b1: "income" is [0.0, 0.9999999999999999] or a later value
; b2: "income" is 1.0 or a later value
; b3: "income" is [1.0000000000000002, 4.0] or a later value
; b1: "owner" is true
; x0 is "income"
(set-logic QF_LRA)
(declare-fun x0 () Real)
(declare-fun b1 () Bool)
(declare-fun b2 () Bool)
(declare-fun b3 () Bool)
(declare-fun b4 () Bool)
(declare-fun b5 () Bool)
(declare-fun b6 () Bool)
(assert b1)
(assert (or (not b3) b2))
(assert b4)
(assert b4)
(assert (or (not b6) b5))
(assert b6)
(assert (<= 0.0 x0))
(assert (<= x0 4.0))
(assert (or (not b2) (<= 1.0 x0)))
(assert (or b2 (not (<= 1.0 x0))))
(assert (or (not b3) (not (<= x0 1.0))))
(assert (or b3 (<= x0 1.0)))
(assert (or (not b5) (<= (- (/ 2899879227610003.0 79228162514264337593543950336.0)) (+ (/ 9.0 8.0) (- (/ 5.0 4.0)) (* (- (/ 1.0 2.0)) x0)))))
(check-sat)
