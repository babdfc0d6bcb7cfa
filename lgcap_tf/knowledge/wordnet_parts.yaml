# Written by `python -m lgcap_tf.knowledge.shipped` from WordNet 3.0, Copyright 2006 by Princeton University.
# WordNet's licence is in WORDNET_NOTICE, beside this file.
airplane:
  name: airplane.n.01
  offset: 02691156
  gloss: an aircraft that has a fixed wing and is powered by propellers or jets
  parts: [wing, accelerator, windshield, fuselage, hood, pod, radome, escape hatch, landing gear, navigation
      light, nose, skin, engine, cabin, bay, cockpit, skeleton, fuel system, splashboard]
  rivals: null
bathtub:
  name: bathtub.n.01
  offset: 02808440
  gloss: a relatively large open container that you fill with water and use to wash the body
  parts: [base, brim]
  rivals: null
bench:
  name: bench.n.01
  offset: 02828884
  gloss: a long seat for more than one person
  parts: [seat, upholstery]
  rivals: {workbench.n.01: a strong worktable for a carpenter or mechanic, terrace.n.02: a level shelf
      of land interrupting a declivity (with steep slopes above and below), bench.n.07: (law) the seat
      for judges in a courtroom}
bookshelf:
  name: bookshelf.n.01
  offset: 02871439
  gloss: a shelf on which to keep books
  parts: []
  rivals: null
bottle:
  name: bottle.n.01
  offset: 02876657
  gloss: a glass or plastic vessel used for storing drinks or other liquids; typically cylindrical without
    handles and with a narrow neck that can be plugged or capped
  parts: [mouth, bottlecap, neck, base, brim]
  rivals: {bottle.n.03: a vessel fitted with a flexible teat and filled with milk or formula; used as
      a substitute for breast feeding infants and very young children}
bus:
  name: bus.n.01
  offset: 02924116
  gloss: a vehicle carrying many passengers; used for public transport
  parts: [window, roof]
  rivals: {busbar.n.01: an electrical conductor that makes a common connection between several circuits,
    bus.n.04: a car that is old and unreliable}
cabinet:
  name: cabinet.n.01
  offset: 02933112
  gloss: a piece of furniture resembling a cupboard with doors and shelves and drawers; for storage or
    display
  parts: [shelf, door, drawer]
  rivals: {cabinet.n.03: a storage compartment for clothes and valuables; usually it has a lock, cabinet.n.04: 'housing
      for electronic instruments, as radio or television'}
car:
  name: car.n.01
  offset: 02958343
  gloss: a motor vehicle with four wheels; usually propelled by an internal combustion engine
  parts: [door, window, roof, horn, engine, mirror, seat, accelerator, accessory, fender, floorboard,
    grille, reverse, buffer, bumper, hood, sunroof, rear window, running board, air bag, first gear, gasoline
      engine, glove compartment, high gear, luggage compartment, stabilizer bar, tail fin, third gear,
    wheel, cab, windshield, airbrake, bodywork, chassis, gearshift, odometer, pedal, speedometer, suspension,
    hand brake, brake system, cooling system, drive line, electrical system, fuel system, internal-combustion
      engine, power brake, second gear, windshield wiper, brake, axle, splasher, splashboard]
  rivals: {car.n.02: a wheeled vehicle adapted to the rails of railroad, car.n.03: the compartment that
      is suspended from an airship and that carries personnel and the cargo and the power plant, car.n.04: where
      passengers ride up and down, cable_car.n.01: a conveyance for passengers or freight on a cable railway}
chair:
  name: chair.n.01
  offset: '03001627'
  gloss: a seat for one person, with a support for the back
  parts: [leg, back, seat, upholstery]
  rivals: {electric_chair.n.01: an instrument of execution by electrocution; resembles an ordinary seat
      for one person, chair.n.05: a particular seat in an orchestra, president.n.04: the officer who presides
      at the meetings of an organization}
clock:
  name: clock.n.01
  offset: '03046257'
  gloss: a timepiece that shows the time of day
  parts: [face, movement, fusee drive, hand, dial, escapement, hairspring, time-ball, balance wheel]
  rivals: null
faucet:
  name: faucet.n.01
  offset: 03325088
  gloss: a regulator for controlling the flow of a liquid from a reservoir
  parts: [handle]
  rivals: null
guitar:
  name: guitar.n.01
  offset: '03467517'
  gloss: a stringed instrument usually having six strings; played by strumming or plucking
  parts: [fingerboard, string, bridge, peg, sounding board]
  rivals: null
knife:
  name: knife.n.02
  offset: '03624134'
  gloss: a weapon with a handle and blade with a sharp point
  parts: [point, handle, blade]
  rivals: {knife.n.01: edge tool used as a cutting instrument; has a pointed blade with a sharp edge and
      a handle}
lamp:
  name: lamp.n.02
  offset: 03636649
  gloss: a piece of furniture holding one or more electric light bulbs
  parts: [base, diffuser, lampshade, electric socket, bulb]
  rivals: {lamp.n.01: an artificial source of visible illumination}
laptop:
  name: laptop.n.01
  offset: 03642806
  gloss: a portable computer small enough to use in your lap
  parts: [flat panel display, board, microprocessor, circuit, hardware, memory, accessory, chip, keyboard,
    busbar, diskette, monitor, peripheral, cathode-ray tube, data converter, disk cache, central processing
      unit]
  rivals: null
motorcycle:
  name: motorcycle.n.01
  offset: 03790512
  gloss: a motor vehicle with two wheels and a strong frame
  parts: [mudguard, kickstand, kick starter, wheel, frame, cab, windshield, airbrake, bodywork, chassis,
    gearshift, odometer, pedal, speedometer, suspension, hand brake, brake system, cooling system, drive
      line, electrical system, fuel system, internal-combustion engine, power brake, second gear, windshield
      wiper, brake, axle, splasher, splashboard]
  rivals: null
rifle:
  name: rifle.n.01
  offset: 04090263
  gloss: a shoulder firearm with a long barrel and a rifled bore
  parts: [bolt, butt, pump action, barrel, lock, sights, firing pin, stock, trigger, muzzle, action, gunlock,
    gunsight, cartridge ejector, cartridge extractor, cartridge holder, firing chamber, safety catch]
  rivals: null
sofa:
  name: sofa.n.01
  offset: '04256520'
  gloss: an upholstered seat for more than one person
  parts: [seat, upholstery]
  rivals: null
table:
  name: table.n.02
  offset: 04379243
  gloss: a piece of furniture having a smooth flat top that is usually supported by one or more vertical
    legs
  parts: [leg, tabletop, tableware, top]
  rivals: {table.n.03: a piece of furniture with tableware for a meal laid out on it, board.n.04: food
      or meals in general, mesa.n.01: flat tableland with steep edges}
vessel:
  name: vessel.n.02
  offset: '04530566'
  gloss: a craft designed for water transportation
  parts: [bow, anchor, rudder, bilge, hull, wale, washboard, bilge keel, splashboard]
  rivals: {vessel.n.01: a tube in which a body fluid circulates, vessel.n.03: an object used as a container
      (especially for liquids)}
