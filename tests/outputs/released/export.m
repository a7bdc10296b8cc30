% Made by robustid from R0+R1/(1+tau*s)
% 1 state; relative error at most 3.8e-16 from 0.0006258 to 4 Hz
% The offset and any baseline are left out.
A = [
  -0.06663391422108766
];
B = [
  0.028721773093666907
];
C = [
  0.02872177309366691
];
D = [
  0.015417354674834476
];
sys = ss(A, B, C, D);
