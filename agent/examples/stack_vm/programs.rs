//! The program that the tutorial times.

/// For each of `n` points, sums a series in place, and adds the results of two calls through globals.
pub const SERIES: &str = "
    main n i k x term total:
        &polynomial =P  &square =S  0.000001 =D  0.0 =total
        while i n < do
            i D * =x  1.0 =term  0 =k
            while k 6 < do  term x * =term  total term + =total  k 1 + =k  end
            total P x call + S x call - =total
            i 1 + =i
        end
        total return;

    polynomial x k sum:
        0.0 =sum
        while k 12 < do  sum x * k + 0.5 * =sum  k 1 + =k  end
        sum return;

    square x:  x x * return;
";
